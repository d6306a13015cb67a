#pragma once

// Heads too wide for shared memory. A block multiplies 128 rows of q by 64 or 128 keys, a slab of
// the head at a time, and leaves the scores in the workspace for a kernel that goes on from there.

#include "kernels/cuda/attention/hopper/group_product.cuh"
#include "kernels/cuda/global_memory.cuh"

namespace opbench::cuda {

// A thread's first four scores from a key on. Its next four are kStoredThreads packs further.
__device__ inline Pack<float, 4>* stored_scores(const AttentionArguments& arguments, int head,
                                                int first_row, int key, int thread) {
  const AttentionSchedule& schedule = arguments.schedule;
  const std::int64_t tile = schedule.tile_in_pass(head, first_row);
  return reinterpret_cast<Pack<float, 4>*>(
             arguments.stored_scores + (tile * stored_keys(arguments.keys) + key) * kStoredRows) +
         thread;
}
inline constexpr int kStoredThreads = kStoredRows / kGroupRows * kGroupThreads;

template <class T, int KeyCount>
struct ScoresShared {
  static constexpr HopperTile kTile{
      sizeof(T) == 4, kSlabColumns, kSlabColumns, KeyCount, 2, KeyCount == kStoredKeys ? 3 : 4};
  using Queries = Ring<kTile.key_stages, kGroupRows, kSlabColumns, Pipeline<kTile>::kParts>;
  using Keys = typename Pipeline<kTile>::Keys;

  typename Queries::Buffers query_buffers[kTile.groups];
  typename Keys::Buffers key_buffers;
  Queries queries[kTile.groups];
  Keys keys;
};

template <class T, int KeyCount>
__global__ void __launch_bounds__(kStoredThreads + kWarp, 1)
    scores_kernel(const __grid_constant__ AttentionArguments arguments,
                  const __grid_constant__ TensorMaps maps, const Divisor key_tiles) {
  using Shared = ScoresShared<T, KeyCount>;
  using Products = GroupProducts<T, Shared::kTile>;
  auto& shared = hopper_shared<Shared>();
  const AttentionSchedule& schedule = arguments.schedule;
  const auto [tile, key_tile] = key_tiles.divide(blockIdx.x);
  const AttentionWork work = schedule.whole_tile(arguments.problem, tile);
  const int first_key = key_tile * KeyCount;
  if (threadIdx.x == 0) {
    for (auto& ring : shared.queries) ring.init(kGroupThreads / kWarp);
    shared.keys.init(kStoredThreads / kWarp);
    cutlass::arch::fence_view_async_shared();
  }
  __syncthreads();
  wait_for_previous_kernel();
  if (first_key >= work.end_key) return;

  const unsigned slabs = ceil_div(arguments.head_dim, kSlabColumns);
  const int group = __shfl_sync(~0U, threadIdx.x / kGroupThreads, 0);
  if (group == Shared::kTile.groups) {
    for (unsigned slab = 0; slab < slabs && threadIdx.x == kStoredThreads; ++slab) {
      shared.keys.wait_for_room(slab);
      shared.keys.load(shared.key_buffers, slab, maps.k, work.head, first_key, slab * kSlabColumns);
      for_count<Shared::kTile.groups>([&](int i) {
        shared.queries[i].wait_for_room(slab);
        shared.queries[i].load(shared.query_buffers[i], slab, maps.q, work.head,
                               work.first_row + i * kGroupRows, slab * kSlabColumns);
      });
    }
    return;
  }
  typename Products::Scores scores{};
#pragma unroll 1
  for (unsigned slab = 0; slab < slabs; ++slab) {
    typename Products::Scores of_slab;
    shared.keys.wait_for_matrix(slab);
    shared.queries[group].wait_for_matrix(slab);
    Products::start_scores(of_slab, Shared::Queries::address(shared.query_buffers[group], slab),
                           Shared::Keys::address(shared.key_buffers, slab));
    Products::template wait<0>(of_slab);
    shared.keys.release(slab);
    shared.queries[group].release(slab);
    for_each(scores, [&](float& score, int i) { score += of_slab[i]; });
  }
  auto* to = stored_scores(arguments, work.head, work.first_row, first_key, threadIdx.x);
  for_count<KeyCount / 8>(
      [&](int i) { to[i * kStoredThreads] = narrow<float>(slice<4>(scores, 4 * i)); });
}

}  // namespace opbench::cuda
