#pragma once

// Vector accesses to global memory.

#include <cstdint>

#include "kernels/cuda/column_source.hpp"
#include "kernels/cuda/pack.cuh"

namespace opbench::cuda {

// Lets the launch and the index arithmetic overlap the previous kernel in the stream. Nothing may
// touch global memory before this.
__device__ inline void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Of an element in a tensor of rows: `step` elements after the first of a thread's run.
struct RowPlace {
  std::int64_t origin;
  int step;

  // In two additions, so that a run shares the first.
  template <class T>
  __device__ T* in(T* tensor) const {
    return (tensor + origin) + step;
  }
};

// How soon the L2 cache should give a line up. Early eviction costs a few percent, and pays only
// when it keeps other data in the cache for a second pass.
struct Eviction {
  std::uint64_t policy;

  __device__ explicit Eviction(bool early) {
    std::uint64_t first = 0;
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(first));
    asm("createpolicy.fractional.L2::evict_normal.b64 %0;" : "=l"(policy));
    if (early) policy = first;
  }
};

// A vector or a single element that no thread of the block will want again, and perhaps how soon
// L2 should give it up.
template <int Width, class T, class... Hint>
__device__ Pack<T, Width> load_once(const T* from, Hint... eviction) {
  if constexpr (Width == 1) {
    return load_pack<1>(from);
  } else {
    Vector<T> vector;
    auto& w = vector.words;
    if constexpr (sizeof...(Hint) == 0) {
      asm volatile("ld.global.L1::no_allocate.v4.b32 {%0, %1, %2, %3}, [%4];"
                   : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
                   : "l"(from));
    } else {
      asm volatile("ld.global.L1::no_allocate.L2::cache_hint.v4.b32 {%0, %1, %2, %3}, [%4], %5;"
                   : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
                   : "l"(from), "l"((eviction.policy, ...)));
    }
    return vector;
  }
}

// Safe even before wait_for_previous_kernel(), as L2 always has the latest data.
__device__ inline void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" : : "l"(address));
}

// A sector for each of the grid's first threads.
__device__ inline void prefetch(const Prefetches& tensors) {
  constexpr int kSectorBytes = 32;
  const std::int64_t at = (std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x) * kSectorBytes;
#pragma unroll
  for (const auto& tensor : tensors.items) {
    if (at < tensor.bytes) prefetch(static_cast<const char*>(tensor.data) + at);
  }
}

// Reads each cache line of some of a kernel's parameters, so that their misses come together and
// not one after another.
template <int Bytes>
__device__ void touch_parameters(const void* start) {
  constexpr int kLineWords = 16;
  int bits = 0;
#pragma unroll
  for (int word = 0; word < Bytes / 4; word += kLineWords)
    bits |= static_cast<const int*>(start)[word];
  if (bits == 0) __nanosleep(0);  // a use that the compiler cannot drop
}

template <class T, int Width>
__device__ void store_global(T* to, const Pack<T, Width>& pack, Eviction eviction) {
  const auto& w = pack.words;
  if constexpr (sizeof(pack) == 16) {
    asm volatile("st.global.L2::cache_hint.v4.b32 [%0], {%1, %2, %3, %4}, %5;" ::"l"(to), "r"(w[0]),
                 "r"(w[1]), "r"(w[2]), "r"(w[3]), "l"(eviction.policy));
  } else if constexpr (sizeof(pack) == 8) {
    asm volatile("st.global.L2::cache_hint.v2.b32 [%0], {%1, %2}, %3;" ::"l"(to), "r"(w[0]),
                 "r"(w[1]), "l"(eviction.policy));
  } else {
    store_pack(to, pack);  // narrow stores finish their sectors in L2, so they must not leave early
  }
}

__device__ inline void start_vector_copy(std::uint32_t shared_address, const void* global,
                                         Eviction eviction) {
  asm volatile("cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2;" ::"r"(shared_address),
               "l"(global), "l"(eviction.policy));
}

// Closes a group of copies, which may be empty.
__device__ inline void commit_vector_copies() { asm volatile("cp.async.commit_group;"); }

template <int GroupsLeftPending>
__device__ void wait_for_vector_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(GroupsLeftPending) : "memory");
}

}  // namespace opbench::cuda
