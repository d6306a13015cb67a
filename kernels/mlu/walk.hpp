#pragma once

// How a tensor of [outer, dim, inner] is cut into tiles for the cores' NRAM. The host plans it and
// the kernels read it, so it is plain C++17.

#include <cstdint>

#include "kernels/dtype.hpp"
#include "kernels/range.hpp"

namespace opbench::mlu {

// 368 KiB, which an MLU590 has beside the compiler's stack.
inline constexpr int kNramFloats = 94208;
inline constexpr int kMostSlices = 2048;  // in a tile
inline constexpr int kScratchFloats = 2 * kMostSlices;
inline constexpr int kStatisticFloats = 5 * kMostSlices;
inline constexpr int kTileFloats = kNramFloats - kStatisticFloats - kScratchFloats;

struct Walk {
  std::int64_t outer = 0;
  std::int64_t dim = 0;
  std::int64_t inner = 0;
  int tasks = 0;
  // The most that a tile has of each of the three.
  int slabs = 1;
  int rows = 0;
  int columns = 0;
  std::int64_t strips = 1;  // tiles across `inner`
  // Tasks that share each slice. They are one Union job, unless it is read twice.
  int parts = 1;
  bool reads_twice = false;
  int buffers = 2;      // with two, one is worked on while the other is stored and loaded
  int capacity = 0;     // floats in a buffer, for each tensor that is read
  bool packed = false;  // small slabs are transposed, to lie side by side
};

// What a kernel keeps in NRAM.
struct Needs {
  int element_bytes = 4;
  int streams = 1;     // tensors shaped like x that it reads
  int parameters = 0;  // tensors as long as a row
};

// The tensor must not be empty. Throws if its strides are past those of a copy.
Walk plan_walk(std::int64_t outer, std::int64_t dim, std::int64_t inner, const Needs& needs,
               int cores);

std::int64_t busiest_task_elements(const Walk& walk);

// For two statistics of each part of each slice.
inline std::int64_t workspace_bytes(const Walk& walk) {
  return walk.parts > 1 || walk.reads_twice ? 8 * walk.outer * walk.inner * walk.parts : 0;
}

}  // namespace opbench::mlu
