#pragma once

#include <cooperative_groups.h>

#include <cstdint>
#include <cuda/ptx>
#include <cuda/std/array>
#include <cuda/std/bit>

#include "kernels/cuda/plan.hpp"

namespace opbench::cuda {

// Hands `count` statistics from each block of a team to all of them. In a cluster they are pushed
// into each block's shared memory, which needs no memory fence and no barrier before exit;
// otherwise they pass through the workspace.
//
// Every thread constructs it, early, and then calls open(), post() as needed, and collect().
template <class Statistic>
class Exchange {
 public:
  __device__ Exchange(const Team& team, int rank, int count, Statistic* shared_inbox,
                      void* workspace)
      : team_(team),
        rank_(rank),
        count_(count),
        inbox_(team.spans_grid ? static_cast<Statistic*>(workspace) + (blockIdx.x - rank) * count
                               : shared_inbox) {
#if __CUDA_ARCH__ >= 900
    if (team.size == 1 || team.spans_grid) return;
    namespace ptx = ::cuda::ptx;
    if (threadIdx.x == 0) {
      ptx::mbarrier_init(arrivals(), 1);
      ptx::fence_mbarrier_init(ptx::sem_release, ptx::scope_cluster);
    }
    __cluster_barrier_arrive_relaxed();
#endif
  }

  // Waits until every block is ready to be posted to, which by now it usually is.
  __device__ void open() const {
#if __CUDA_ARCH__ >= 900
    if (team_.spans_grid) return;
    __cluster_barrier_wait();
    if (threadIdx.x != 0) return;
    namespace ptx = ::cuda::ptx;
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, arrivals(),
                                   team_.size * count_ * sizeof(Statistic));
#endif
  }

  // `lanes` threads that hold the same statistic share the work; this one is number `lane`.
  __device__ void post(int index, const Statistic& statistic, int lane, int lanes) const {
    Statistic* slot = inbox_ + (rank_ * count_ + index);
    if (team_.spans_grid) {
      if (lane == 0) *slot = statistic;
      return;
    }
#if __CUDA_ARCH__ >= 900
    using Cluster = cooperative_groups::cluster_group;
    constexpr int kWords = sizeof(Statistic) / sizeof(std::uint64_t);
    const auto words = ::cuda::std::bit_cast<::cuda::std::array<std::uint64_t, kWords>>(statistic);
#pragma unroll 1
    for (int peer = lane; peer < team_.size; peer += lanes) {
      std::uint64_t* target =
          Cluster::map_shared_rank(reinterpret_cast<std::uint64_t*>(slot), peer);
#pragma unroll
      for (int i = 0; i < kWords; ++i) {
        ::cuda::ptx::st_async(target + i, words[i], Cluster::map_shared_rank(arrivals(), peer));
      }
    }
#endif
  }

  // Statistic `index` of block `rank` is at [rank * count + index].
  __device__ const Statistic* collect() const {
    if (team_.spans_grid) {
      cooperative_groups::this_grid().sync();
      return inbox_;
    }
#if __CUDA_ARCH__ >= 900
    namespace ptx = ::cuda::ptx;
    while (!ptx::mbarrier_try_wait_parity(ptx::sem_acquire, ptx::scope_cluster, arrivals(), 0)) {
    }
#endif
    return inbox_;
  }

 private:
  __device__ static std::uint64_t* arrivals() {
    __shared__ std::uint64_t barrier;
    return &barrier;
  }

  const Team& team_;
  int rank_;
  int count_;
  Statistic* inbox_;
};

}  // namespace opbench::cuda
