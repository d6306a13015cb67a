#pragma once

// Slices of any layout. A block copies a tile of [outer, dim, inner] into shared memory with
// aligned vectors, so the threads are free to walk it by column however odd the shape is.

#include "kernels/cuda/block_tile.cuh"
#include "kernels/cuda/slice_merge.cuh"
#include "kernels/cuda/tile_ring.cuh"

namespace opbench::cuda {

__device__ inline char* shared_memory() {
  extern __shared__ uint4 dynamic_shared[];
  return reinterpret_cast<char*>(dynamic_shared);
}

// Calls visit with `count` as a compile-time constant if it is at most Largest, and says if it was.
template <int Largest, class Visit>
__device__ bool with_small_count(int count, Visit visit) {
  if constexpr (Largest > 0) {
    if (count < Largest) return with_small_count<Largest - 1>(count, visit);
    if (count > Largest) return false;
    visit(std::integral_constant<int, Largest>{});
  }
  return true;
}

// Each thread owns whole slices, so nothing is exchanged.
template <class Op, int Width, bool Staged>
__global__ void __launch_bounds__(kMaxThreads, Width <= 2 ? 3 : kMinResidentBlocks)
    private_tiles_kernel(const __grid_constant__ Op op,
                         const __grid_constant__ TileGeometry tiles) {
  const BlockTiles<Op, Width, Staged> block(op, tiles, shared_memory(), blockIdx.x, 0);
  using Run = typename decltype(block)::Run;
  const Eviction normal(false);
  const auto tile = block.tile(0, 0);
  wait_for_previous_kernel();
  block.start_load(tile, normal);
  commit_vector_copies();
  wait_for_vector_copies<0>();
  __syncthreads();

  const auto for_each_run = [&](auto visit) {
#pragma unroll 1
    for (int unit = threadIdx.x; unit < tiles.slabs.size * tiles.lanes.value; unit += blockDim.x) {
      const auto [slab, lane] = tiles.lanes.divide(unit);
      if (block.holds(slab, lane, 0))
        visit(block.run(tile, slab, lane, 0, 1, tiles.rows.size, normal));
    }
  };
  const bool done = with_small_count<Width <= 2 ? 8 : 4>(
      tiles.rows.size, [&](auto size) { for_each_run([&](Run run) { run.map_short(size); }); });
  if (!done) {
    for_each_run([](const Run& run) {
      typename Run::Statistics statistics;
      run.add_to(statistics);
      run.store(statistics);
    });
  }
  block.flush(tile, normal);
}

// Threads, and perhaps the blocks of a team, share slices.
template <class Op, int Width, bool Staged>
__global__ void __launch_bounds__(kMaxThreads, kMinResidentBlocks)
    shared_tiles_kernel(const __grid_constant__ Op op, const __grid_constant__ TileGeometry tiles) {
  const Divisor::Result in_grid = tiles.team_size.divide(blockIdx.x);
  const Divisor::Result in_line = tiles.lanes.divide(threadIdx.x);
  const Divisor::Result in_slab = tiles.phases.divide(in_line.quotient);
  const int rank = in_grid.remainder;
  const int lane = in_line.remainder;
  const int phase = in_slab.remainder;
  const int slab = in_slab.quotient;

  const SliceMerge<typename Op::Statistic, Width> merge(
      tiles, rank, shared_memory() + tiles.buffers * tiles.buffer_bytes, op.workspace);
  const BlockTiles<Op, Width, Staged> block(op, tiles, shared_memory(), in_grid.quotient, rank);
  TileRing ring(block, tiles, rank);
  const Eviction spent = ring.spent();
  const auto run_in = [&](const auto& tile) {
    const Divisor& phases = tiles.phases;
    const int count = phases.divide(tile.rows - phase + phases.value - 1).quotient;
    return block.run(tile, slab, lane, phase, phases.value,
                     block.holds(slab, lane, phase) ? count : 0, spent);
  };

  typename decltype(block)::Run::Statistics statistics;
  wait_for_previous_kernel();
  ring.first_pass([&](const auto& tile) { run_in(tile).add_to(statistics); });
  merge.combine(statistics, slab * tiles.lanes.value + lane, phase, block.skew(phase));
  ring.second_pass([&](const auto& tile) {
    run_in(tile).store(statistics);
    block.flush(tile, spent);
  });
}

}  // namespace opbench::cuda
