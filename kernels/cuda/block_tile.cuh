#pragma once

// Where a block's tile lies in [outer, dim, inner], and where its threads stand in the tile: along
// `inner` first ("lanes"), then along the axis ("phases"), then along `outer` ("slabs").

#include <bit>
#include <cstdint>

#include "kernels/arithmetic.hpp"
#include "kernels/cuda/column_run.cuh"
#include "kernels/cuda/divisor.cuh"
#include "kernels/cuda/tile_copy.cuh"

namespace opbench::cuda {

// Parts that one thread merges at a time.
inline constexpr int kPhaseBatch = 4;
inline constexpr int kTeamBatch = 8;

// A tile plan with all the arithmetic done that the host can do.
struct TileGeometry {
  Team team;
  Divisor team_size;
  Divisor strips;
  Cut slabs;
  Cut rows;
  Cut columns;
  std::int64_t elements;
  StripLayout strip;
  Divisor lanes;
  Divisor phases;
  int buffers;
  int buffer_bytes;
  int phase_merge_bits;  // log2 of the threads that merge one slice's parts
  int team_merge_bits;

  TileGeometry(const AxisView& view, const Plan& plan, const Tiles& tiles, int vector)
      : team(plan.team),
        team_size(plan.team.size),
        strips(tiles.strips),
        slabs(view.outer, tiles.slabs, view.dim * view.inner),
        rows(view.dim, tiles.rows, view.inner),
        columns(view.inner, tiles.columns, 1),
        elements(view.elements()),
        strip(tiles, plan.threads, view.inner, vector),
        lanes(tiles.lanes()),
        phases(tiles.phases),
        buffers(tiles.buffers),
        buffer_bytes(tiles.buffer_bytes),
        phase_merge_bits(merge_bits(plan, tiles, ceil_div(tiles.phases, kPhaseBatch))),
        team_merge_bits(merge_bits(plan, tiles, ceil_div(plan.team.size, kTeamBatch))) {}

 private:
  static int merge_bits(const Plan& plan, const Tiles& tiles, unsigned batches) {
    const unsigned available = std::clamp(plan.threads / tiles.slices(), 1, kWarp);
    return std::countr_zero(std::min(std::bit_floor(available), std::bit_ceil(batches)));
  }
};

// One tile: its stretch of the axis, and the buffer that holds it.
template <class T>
struct Tile {
  T* shared;
  std::int64_t offset;  // in the tensor
  int rows;             // of each slab
};

// The slabs and columns that a block works on, a tile at a time. Where there are several, the
// planner makes their rows a whole number of alignment periods, so all are aligned alike.
template <class Op, int Width, bool Staged>
class BlockTiles {
  using T = typename Op::Element;

 public:
  using Run = ColumnRun<Op, Width, Staged>;

  __device__ BlockTiles(const Op& op, const TileGeometry& geometry, void* shared, int group,
                        int first_chunk)
      : BlockTiles(op, geometry, shared, geometry.strips.divide(group), first_chunk) {}

  __device__ Tile<T> tile(int chunk, int buffer) const {
    return {reinterpret_cast<T*>(shared_ + buffer * geometry_.buffer_bytes),
            origin_ + chunk * geometry_.rows.stride, geometry_.rows.extent(chunk)};
  }

  __device__ void start_load(const Tile<T>& tile, Eviction eviction) const {
    if (tile.rows == 0) return;
    copy_.start_load(tile.shared, op_.x + tile.offset, slabs_ * tile.rows,
                     op_.x + geometry_.elements, eviction);
  }

  __device__ void flush(const Tile<T>& tile, Eviction eviction) const {
    if constexpr (Staged) {
      __syncthreads();
      copy_.store(tile.shared, op_.y + tile.offset, slabs_ * tile.rows, eviction);
    }
  }

  // How many columns before `lane * Width` the packs of a thread start.
  __device__ int skew(int phase) const {
    return Staged ? (copy_.shift() + phase * geometry_.strip.shared_pitch) & (Width - 1) : 0;
  }

  __device__ bool holds(int slab, int lane, int phase) const {
    return slab < slabs_ && lane * Width - skew(phase) < columns_;
  }

  // `count` rows from `phase` on, `phases` apart.
  __device__ Run run(const Tile<T>& tile, int slab, int lane, int phase, int phases, int count,
                     Eviction eviction) const {
    const int row = slab * geometry_.rows.size + phase;
    const StripLayout& strip = geometry_.strip;
    return {tile.shared + (copy_.shift() + row * strip.shared_pitch + lane * Width - skew(phase)),
            phases * strip.shared_pitch,
            op_.y + tile.offset + (row * strip.global_pitch + lane * Width),
            phases * strip.global_pitch,
            count,
            eviction};
  }

 private:
  __device__ BlockTiles(const Op& op, const TileGeometry& geometry, void* shared,
                        Divisor::Result band_and_strip, int first_chunk)
      : op_(op),
        geometry_(geometry),
        shared_(static_cast<char*>(shared)),
        slabs_(geometry.slabs.extent(band_and_strip.quotient)),
        columns_(geometry.columns.extent(band_and_strip.remainder)),
        origin_(band_and_strip.quotient * geometry.slabs.stride +
                band_and_strip.remainder * geometry.columns.stride),
        copy_(geometry.strip, op.x + origin_ + first_chunk * geometry.rows.stride, columns_) {}

  const Op& op_;
  const TileGeometry& geometry_;
  char* shared_;
  int slabs_;
  int columns_;
  std::int64_t origin_;
  TileCopy<T> copy_;
};

}  // namespace opbench::cuda
