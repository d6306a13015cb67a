#pragma once

// Slices of any layout. A block copies a tile of [outer, dim, inner] into shared memory with
// aligned vectors, so the threads are free to walk it by column however odd the shape is.
// Threads run along `inner` first, then along the axis ("phases"), then along `outer` ("slabs").

#include <cstdint>

#include "kernels/arithmetic.hpp"
#include "kernels/cuda/column_run.cuh"
#include "kernels/cuda/reduce.cuh"
#include "kernels/cuda/tile_copy.cuh"

namespace opbench::cuda {

// A tile plan, with the divisions that the host can prepare.
struct TileGeometry : Tiles {
  Divisor lanes;
  Divisor threads_per_column;
  Divisor vectors_per_row;
  int merge_lane_bits;  // log2 of the lanes that merge one slice's statistics

  TileGeometry(const Tiles& tiles, int threads, int vector_elements)
      : Tiles(tiles),
        lanes(tiles.columns / tiles.width),
        threads_per_column(tiles.phases),
        vectors_per_row(ceil_div(tiles.pitch, vector_elements)),
        merge_lane_bits(0) {
    while ((2 << merge_lane_bits) <= kWarp &&
           (2 << merge_lane_bits) * tiles.slabs * tiles.columns <= threads) {
      ++merge_lane_bits;
    }
  }
};

// totals[slice] becomes the merge of part(slice, 0 .. parts - 1).
template <class Statistic, class Part>
__device__ void merge_slices(const TileGeometry& tiles, int parts, Statistic* totals, Part part) {
  const int slices = tiles.slabs * tiles.columns;
  const Lanes lanes{1 << tiles.merge_lane_bits};
  const int lane = threadIdx.x & (lanes.count - 1);
  for (int first = 0; first < slices; first += blockDim.x >> tiles.merge_lane_bits) {
    const int slice = first + (threadIdx.x >> tiles.merge_lane_bits);
    const auto total =
        merge_parts<Statistic>(lane, lanes.count, slice < slices ? parts : 0, [&](int i) {
          return part(slice, i);
        }).across(lanes);
    if (slice < slices && lane == 0) totals[slice] = total;
  }
}

// The part of the tensor that one block works on, a round at a time.
template <class Op, int Width>
class BlockTile {
  using T = typename Op::Element;

 public:
  struct Place {
    int slab;
    int phase;
    int lane;
  };

  __device__ BlockTile(const Op& op, const Team& team, const TileGeometry& tiles, T* shared)
      : op_(op), team_(team), tiles_(tiles), shared_(shared) {
    const unsigned group = team.size == 1 ? blockIdx.x : blockIdx.x / team.size;
    const unsigned band = tiles.strips == 1 ? group : group / tiles.strips;
    const std::int64_t first_slab = std::int64_t{band} * tiles.slabs;
    const std::int64_t first_column = std::int64_t{group - band * tiles.strips} * tiles.columns;
    rank_ = blockIdx.x - group * team.size;
    slabs_ = static_cast<int>(min(op.view.outer - first_slab, std::int64_t{tiles.slabs}));
    columns_ = static_cast<int>(min(op.view.inner - first_column, std::int64_t{tiles.columns}));
    origin_ = first_slab * op.view.dim * op.view.inner + first_column;
  }

  __device__ int rank() const { return rank_; }

  __device__ void load(int round, std::uint64_t policy) {
    const AxisView& view = op_.view;
    const std::int64_t first_row = (std::int64_t{round} * team_.size + rank_) * tiles_.rows;
    rows_ = static_cast<int>(
        max(std::int64_t{0}, min(view.dim - first_row, std::int64_t{tiles_.rows})));
    offset_ = origin_ + first_row * view.inner;
    const std::int64_t end = offset_ + (slabs_ * rows_ - 1) * view.inner + columns_;
    const T* x = op_.x;
    const bool may_overhang = offset_ >= misalignment(x + offset_) &&
                              end + (-misalignment(x + end) & (kVectorElements<T> - 1)) <=
                                  view.outer * view.dim * view.inner;
    copy().load(x + offset_, may_overhang, policy);
  }

  __device__ void flush() const {
    if (tiles_.staged_store) copy().store(op_.y + offset_, op_.same_alignment(), op_.hints.store);
  }

  __device__ Place place_of(int thread) const {
    const int line = tiles_.lanes.quotient(thread);
    const int slab = tiles_.threads_per_column.quotient(line);
    return {slab, line - slab * tiles_.phases, thread - line * tiles_.lanes.value};
  }

  __device__ bool holds(const Place& place) const {
    return place.slab < slabs_ && place.lane * Width < columns_;
  }

  __device__ ColumnRun<Op, Width> run(const Place& place) const {
    const int row = place.slab * rows_ + place.phase;
    const int count = tiles_.threads_per_column.quotient(rows_ - place.phase + tiles_.phases - 1);
    T* held = shared_ + misalignment(op_.x + offset_) + row * tiles_.pitch + place.lane * Width;
    T* global = op_.y + offset_ + row * op_.view.inner + place.lane * Width;
    const bool staged = tiles_.staged_store;
    return {held,
            tiles_.phases * tiles_.pitch,
            staged ? held : global,
            tiles_.phases * (staged ? tiles_.pitch : op_.view.inner),
            holds(place) ? count : 0,
            op_.hints.store,
            staged};
  }

 private:
  __device__ TileCopy<T> copy() const {
    const bool whole_rows = tiles_.strips == 1;
    return {shared_,
            misalignment(op_.x + offset_),
            whole_rows ? min(rows_, 1) : rows_,
            whole_rows ? slabs_ * rows_ * columns_ : columns_,
            tiles_.pitch,
            op_.view.inner,
            tiles_.vectors_per_row};
  }

  const Op& op_;
  const Team& team_;
  const TileGeometry& tiles_;
  T* shared_;
  int rank_;
  int slabs_;
  int columns_;
  int rows_ = 0;
  std::int64_t origin_;
  std::int64_t offset_ = 0;
};

// Each thread owns whole slices, so nothing is exchanged.
template <class Op, int Width>
__global__ void __launch_bounds__(kMaxThreads, Width <= 2 ? 3 : kMinResidentBlocks)
    private_tiles_kernel(const __grid_constant__ Op op,
                         const __grid_constant__ TileGeometry tiles) {
  extern __shared__ uint4 shared[];
  const Team alone;
  BlockTile<Op, Width> tile(op, alone, tiles, reinterpret_cast<typename Op::Element*>(shared));
  tile.load(0, op.hints.last);
  for (int unit = threadIdx.x; unit < tiles.slabs * tiles.lanes.value; unit += blockDim.x) {
    const int slab = tiles.lanes.quotient(unit);
    const typename BlockTile<Op, Width>::Place place{slab, 0, unit - slab * tiles.lanes.value};
    if (!tile.holds(place)) continue;
    auto run = tile.run(place);
    run.count = tiles.rows;
    run.add_and_store();
  }
  tile.flush();
}

// Threads, and perhaps the blocks of a team, share slices. As in long_rows_kernel, the second
// pass runs backwards from the tile that is still on chip.
template <class Op, int Width>
__global__ void __launch_bounds__(kMaxThreads, kMinResidentBlocks)
    shared_tiles_kernel(const __grid_constant__ Op op, const __grid_constant__ Team team,
                        const __grid_constant__ TileGeometry tiles) {
  using Statistic = typename Op::Statistic;
  extern __shared__ uint4 shared[];
  BlockTile<Op, Width> tile(op, team, tiles, reinterpret_cast<typename Op::Element*>(shared));
  const auto place = tile.place_of(threadIdx.x);

  typename ColumnRun<Op, Width>::Statistics statistics;
#pragma unroll 1
  for (int round = 0; round < team.rounds; ++round) {
    if (round > 0) __syncthreads();
    tile.load(round, round + 1 < team.rounds ? op.hints.again : op.hints.last);
    tile.run(place).add_to(statistics);
  }

  const int units = tiles.slabs * tiles.lanes.value;
  const int unit = place.slab * tiles.lanes.value + place.lane;
  const int pitch = tiles.phases | 1;  // odd, against bank conflicts
  auto* totals = reinterpret_cast<Statistic*>(shared + tiles.tile_bytes / kVectorBytes);
  Statistic* parts = totals + units * Width;
  if (unit < units) {
#pragma unroll
    for (int i = 0; i < Width; ++i) parts[(i * units + unit) * pitch + place.phase] = statistics[i];
  }
  __syncthreads();

  const Exchange<Statistic> exchange(team, totals, op.workspace, units * Width);
  merge_slices(tiles, tiles.phases, exchange.outbox(),
               [&](int slice, int phase) { return parts[slice * pitch + phase]; });
  exchange.sync();
  if (team.size > 1) {
    totals = parts;
    merge_slices(tiles, team.size, totals,
                 [&](int slice, int peer) { return exchange.from(peer, tile.rank())[slice]; });
    exchange.done_reading();
    __syncthreads();
  }
  if (unit < units) {
#pragma unroll
    for (int i = 0; i < Width; ++i) statistics[i] = totals[i * units + unit];
  }

#pragma unroll 1
  for (int round = team.rounds - 1;; tile.load(--round, op.hints.last)) {
    tile.run(place).store(statistics);
    tile.flush();
    if (round == 0) break;
    __syncthreads();
  }
  exchange.leave();
}

}  // namespace opbench::cuda
