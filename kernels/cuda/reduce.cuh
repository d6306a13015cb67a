#pragma once

// Combining statistics over lanes, blocks and teams, always in a fixed order.
//
// A Statistic starts empty and has:
//   absorb(Floats<N>)        takes in elements
//   merge(Statistic)         takes in another part of the slice
//   across(Lanes)            gives every lane the statistic of its whole group

#include <cooperative_groups.h>

#include "kernels/cuda/plan.hpp"

namespace opbench::cuda {

// Groups of `count` neighbouring lanes, a power of two. The whole warp must take part.
struct Lanes {
  int count;

  template <class Combine>
  __device__ float reduce(float value, Combine combine) const {
#pragma unroll
    for (int distance = 1; distance < kWarp; distance *= 2) {
      if (distance >= count) break;
      value = combine(value, __shfl_xor_sync(~0U, value, distance));
    }
    return value;
  }
  __device__ float max(float value) const {
    return reduce(value, [](float a, float b) { return fmaxf(a, b); });
  }
  __device__ float sum(float value) const {
    return reduce(value, [](float a, float b) { return a + b; });
  }
};

// Merges part(first), part(first + step), ... below part(count).
template <class Statistic, class Part>
__device__ Statistic merge_parts(int first, int step, int count, Part part) {
  if (first >= count) return {};
  Statistic total = part(first);
#pragma unroll 4
  for (int i = first + step; i < count; i += step) total.merge(part(i));
  return total;
}

// `scratch` holds one statistic for each warp and must not be in use.
template <class Statistic>
__device__ Statistic across_block(const Statistic& own, Statistic* scratch) {
  const int lane = threadIdx.x % kWarp;
  const int warps = blockDim.x / kWarp;
  const Statistic of_warp = own.across(Lanes{kWarp});
  if (warps == 1) return of_warp;
  if (lane == 0) scratch[threadIdx.x / kWarp] = of_warp;
  __syncthreads();
  constexpr int kMaxWarps = kMaxThreads / kWarp;
  const int warp = lane % kMaxWarps;
  return (warp < warps ? scratch[warp] : Statistic{}).across(Lanes{kMaxWarps});
}

// Where the blocks of a team leave `count` statistics each for the others: their shared memory
// in a cluster, else the workspace. Write outbox(), sync(), read from(), done_reading(), leave().
template <class Statistic>
class Exchange {
 public:
  __device__ Exchange(const Team& team, Statistic* shared, void* workspace, int count)
      : team_(team),
        count_(count),
        outbox_(team.spans_grid ? static_cast<Statistic*>(workspace) + blockIdx.x * count
                                : shared) {}

  __device__ Statistic* outbox() const { return outbox_; }

  __device__ void sync() const {
    if (team_.spans_grid) return cooperative_groups::this_grid().sync();
#if __CUDA_ARCH__ >= 900
    if (team_.size > 1) return cooperative_groups::this_cluster().sync();
#endif
    __syncthreads();
  }

  __device__ const Statistic* from(int rank, int own_rank) const {
#if __CUDA_ARCH__ >= 900
    if (!team_.spans_grid) return cooperative_groups::this_cluster().map_shared_rank(outbox_, rank);
#endif
    return outbox_ + (rank - own_rank) * count_;
  }

  // A block's shared memory must outlive its peers' reads; arriving early hides the wait.
  __device__ void done_reading() const {
#if __CUDA_ARCH__ >= 900
    if (in_cluster()) __cluster_barrier_arrive_relaxed();
#endif
  }
  __device__ void leave() const {
#if __CUDA_ARCH__ >= 900
    if (in_cluster()) __cluster_barrier_wait();
#endif
  }

 private:
  __device__ bool in_cluster() const { return team_.size > 1 && !team_.spans_grid; }

  Team team_;
  int count_;
  Statistic* outbox_;
};

}  // namespace opbench::cuda
