#pragma once

// Which tiles a task takes, and their copies.

#include "kernels/mlu/slices.hpp"

namespace opbench::mlu::OPBENCH_MLU {

using std::int64_t;

struct Tile {
  int64_t offset;
  int64_t first_slice;
  int64_t first_row;
  int slabs;
  int rows;
  int columns;
};

// A task has a range of the axis in each of a range of groups. A group is one strip of one slab.
struct TaskTiles {
  int part;
  Range axis;
  Range groups;
  int64_t chunks;  // tiles along its range of the axis
  int64_t steps;   // and through its groups
};

__mlu_func__ TaskTiles tiles_of_task(const Walk& walk) {
  const int parts = walk.parts;
  const int part = taskId % parts;
  const Range axis = share_of(walk.dim, parts, part);
  const Range groups = share_of(walk.outer * walk.strips, walk.tasks / parts, taskId / parts);
  return {part, axis, groups, (axis.size() + walk.rows - 1) / walk.rows,
          (groups.size() + walk.slabs - 1) / walk.slabs};
}

// Tiles go across the slices, so that a chunk's parameters stay.
__mlu_func__ Tile tile_at(const Walk& walk, const TaskTiles& own, int64_t index) {
  const int64_t chunk = index / own.steps;
  const int64_t step = index % own.steps;
  const int64_t group = own.groups.begin + step * walk.slabs;
  const int64_t slab = group / walk.strips;
  const int64_t column = group % walk.strips * walk.columns;
  const int64_t row = own.axis.begin + chunk * walk.rows;
  return {(slab * walk.dim + row) * walk.inner + column,
          slab * walk.inner + column,
          row,
          static_cast<int>(least<int64_t>(walk.slabs, own.groups.size() - step * walk.slabs)),
          static_cast<int>(least<int64_t>(walk.rows, own.axis.size() - chunk * walk.rows)),
          static_cast<int>(least<int64_t>(walk.columns, walk.inner - column))};
}

__mlu_func__ int elements_of(const Tile& tile) { return tile.slabs * tile.rows * tile.columns; }
__mlu_func__ int element_bytes(Dtype dtype) { return dtype == Dtype::f32 ? 4 : 2; }

// A tile as equal runs of a tensor, in bytes.
struct Runs {
  int bytes;
  int stride;
  int count;
};

__mlu_func__ Runs runs_of(const Walk& walk, const Tile& tile, int size) {
  if (walk.strips > 1 && tile.rows > 1)
    return {tile.columns * size, static_cast<int>(walk.inner) * size, tile.rows};
  if (walk.parts > 1 && tile.slabs > 1)
    return {tile.rows * tile.columns * size, static_cast<int>(walk.dim * walk.inner) * size,
            tile.slabs};
  return {elements_of(tile) * size, 0, 1};
}

// These two only start their copies.
__mlu_func__ void load_tile(const Walk& walk, const Tile& tile, const void* tensor, Dtype dtype,
                            float* buffer) {
  const char* from = static_cast<const char*>(tensor) + tile.offset * element_bytes(dtype);
  void* to = landing(buffer, walk.capacity, dtype);
  const Runs runs = runs_of(walk, tile, element_bytes(dtype));
  if (runs.count == 1) return __memcpy_async(to, from, runs.bytes, GDRAM2NRAM);
  __memcpy_async(to, from, runs.bytes, GDRAM2NRAM, runs.bytes, runs.stride, runs.count - 1);
}

__mlu_func__ void store_tile(const Walk& walk, const Tile& tile, void* tensor, Dtype dtype,
                             float* buffer) {
  char* to = static_cast<char*>(tensor) + tile.offset * element_bytes(dtype);
  const Runs runs = runs_of(walk, tile, element_bytes(dtype));
  if (runs.count == 1) return __memcpy_async(to, buffer, runs.bytes, NRAM2GDRAM);
  __memcpy_async(to, buffer, runs.bytes, NRAM2GDRAM, runs.stride, runs.bytes, runs.count - 1);
}

}  // namespace opbench::mlu::OPBENCH_MLU
