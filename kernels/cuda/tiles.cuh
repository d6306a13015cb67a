#pragma once

// Slices of any layout. A block copies a tile of [outer, dim, inner] into shared memory with
// aligned vectors, so the threads are free to walk it by column however odd the shape is.

#include "kernels/cuda/block_tile.cuh"
#include "kernels/cuda/exchange.cuh"
#include "kernels/cuda/reduce.cuh"

namespace opbench::cuda {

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
  extern __shared__ uint4 shared[];
  const BlockTiles<Op, Width, Staged> block(op, tiles, shared, blockIdx.x, 0);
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

// Merges each slice's `count` parts, the i-th at parts[slice * slice_stride + i * part_stride],
// then calls done(slice, total, lane, lanes) on each of the threads that merged it.
template <int Batch, class Statistic, class Done>
__device__ void merge_slices(int slices, int lane_bits, const Statistic* parts, int count,
                             int slice_stride, int part_stride, Done done) {
  const Lanes lanes{1 << lane_bits};
  const int lane = threadIdx.x & (lanes.count - 1);
  const int lane_in_warp = threadIdx.x % kWarp;
#pragma unroll 1
  for (int thread = threadIdx.x; thread - lane_in_warp < slices << lane_bits;
       thread += blockDim.x) {
    const int slice = thread >> lane_bits;
    const Statistic total = merge_parts<Batch>(parts + slice * slice_stride, part_stride, lane,
                                               lanes.count, slice < slices ? count : 0)
                                .across(lanes);
    if (slice < slices) done(slice, total, lane, lanes.count);
  }
}

// Threads, and perhaps the blocks of a team, share slices. A block's tiles pass through a ring of
// buffers, loading a few tiles ahead of the arithmetic. The second pass runs backwards from the
// tiles still in the ring, so if it holds them all, each element is read once.
template <class Op, int Width, bool Staged>
__global__ void __launch_bounds__(kMaxThreads, kMinResidentBlocks)
    shared_tiles_kernel(const __grid_constant__ Op op, const __grid_constant__ TileGeometry tiles) {
  using Statistic = typename Op::Statistic;
  extern __shared__ uint4 shared[];
  const Team& team = tiles.team;
  const auto [group, rank] = tiles.team_size.divide(blockIdx.x);
  const auto [line, lane] = tiles.lanes.divide(threadIdx.x);
  const auto [slab, phase] = tiles.phases.divide(line);

  const int units = tiles.slabs.size * tiles.lanes.value;
  const int unit = slab * tiles.lanes.value + lane;
  const int slices = units * Width;
  const int pitch = tiles.phases.value | 1;  // odd, against bank conflicts
  auto* totals = reinterpret_cast<Statistic*>(shared + tiles.buffers * tiles.buffer_bytes /
                                                           unsigned{kVectorBytes});
  Statistic* parts = totals + slices;
  const Exchange<Statistic> exchange(team, rank, slices, parts + slices * pitch, op.workspace);

  const BlockTiles<Op, Width, Staged> block(op, tiles, shared, group, rank);
  const int evicted = team.rounds - tiles.buffers;  // tiles that must be read again
  const Eviction spent(evicted > 0);
  const auto tile_of = [&, rank = rank](int round, int buffer) {
    return block.tile(round * team.size + rank, buffer);
  };
  const auto run_in = [&, slab = slab, lane = lane, phase = phase](const auto& tile) {
    const Divisor& phases = tiles.phases;
    const int count = phases.divide(tile.rows - phase + phases.value - 1).quotient;
    return block.run(tile, slab, lane, phase, phases.value,
                     block.holds(slab, lane, phase) ? count : 0, spent);
  };

  typename decltype(block)::Run::Statistics statistics;
  int load_buffer = 0;
  int buffer = -1;
  wait_for_previous_kernel();
#pragma unroll 1
  for (int round = -kTilesAhead; round < team.rounds; ++round) {
    if (round >= 0) {
      wait_for_vector_copies<kTilesAhead - 1>();
      __syncthreads();
    }
    if (const int ahead = round + kTilesAhead; ahead < team.rounds) {
      block.start_load(tile_of(ahead, load_buffer), Eviction(evicted > 0 && ahead >= evicted));
      if (++load_buffer == tiles.buffers) load_buffer = 0;
    }
    commit_vector_copies();
    if (round < 0) continue;
    if (++buffer == tiles.buffers) buffer = 0;
    run_in(tile_of(round, buffer)).add_to(statistics);
  }

  // Slices are numbered so that neighbouring threads use neighbouring ones.
  const auto for_each_slice = [&, skew = block.skew(phase)](auto visit) {
#pragma unroll
    for (int i = 0; i < Width; ++i) {
      const int column = unit * Width + i - skew;
      if (unit < units && column >= 0) visit(i, (column & (Width - 1)) * units + column / Width);
    }
  };
  for_each_slice(
      [&, phase = phase](int i, int slice) { parts[slice * pitch + phase] = statistics[i]; });
  __syncthreads();
  const auto keep = [&](int slice, const Statistic& total, int merger, int /*mergers*/) {
    if (merger == 0) totals[slice] = total;
  };
  if (team.size > 1) exchange.open();
  merge_slices<kPhaseBatch>(
      slices, tiles.phase_merge_bits, parts, tiles.phases.value, pitch, 1,
      [&](auto... merged) { team.size > 1 ? exchange.post(merged...) : keep(merged...); });
  if (team.size > 1) {
    merge_slices<kTeamBatch>(slices, tiles.team_merge_bits, exchange.collect(), team.size, 1,
                             slices, keep);
  }
  __syncthreads();
  for_each_slice([&](int i, int slice) { statistics[i] = totals[slice]; });

#pragma unroll 1
  for (int round = team.rounds - 1; round >= 0; --round) {
    if (evicted > 0) {
      wait_for_vector_copies<kTilesAhead - 1>();
      __syncthreads();
      if (const int ahead = round - kTilesAhead; ahead >= 0 && ahead < evicted) {
        const int free = buffer - kTilesAhead + (buffer < kTilesAhead ? tiles.buffers : 0);
        block.start_load(tile_of(ahead, free), spent);
      }
      commit_vector_copies();
    }
    const auto tile = tile_of(round, buffer);
    run_in(tile).store(statistics);
    block.flush(tile, spent);
    if (--buffer < 0) buffer = tiles.buffers - 1;
  }
}

}  // namespace opbench::cuda
