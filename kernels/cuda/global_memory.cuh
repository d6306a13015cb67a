#pragma once

// Vector accesses to global memory that tell the L2 cache whether the data is needed again.

#include <cstdint>

#include "kernels/cuda/pack.cuh"

namespace opbench::cuda {

struct Hints {
  std::uint64_t again, last, store;
};

template <class T>
__device__ Vector<T> load_vector(const T* from, std::uint64_t policy) {
  Vector<T> vector;
  auto& w = vector.words;
  asm volatile("ld.global.L1::no_allocate.L2::cache_hint.v4.b32 {%0, %1, %2, %3}, [%4], %5;"
               : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
               : "l"(from), "l"(policy));
  return vector;
}

// `aligned` is false only when the output's alignment differs from the input's.
template <class T>
__device__ void store_vector(T* to, const Vector<T>& vector, std::uint64_t policy,
                             bool aligned = true) {
  const auto& w = vector.words;
  if (aligned) {
    asm volatile("st.global.L2::cache_hint.v4.b32 [%0], {%1, %2, %3, %4}, %5;" ::"l"(to), "r"(w[0]),
                 "r"(w[1]), "r"(w[2]), "r"(w[3]), "l"(policy));
    return;
  }
  using Word = typename Pack<T, 1>::Word;
#pragma unroll
  for (int i = 0; i < kVectorElements<T>; ++i) {
    reinterpret_cast<Word*>(to)[i] = w[i * sizeof(T) / 4] >> (i * sizeof(T) % 4 * 8);
  }
}

template <class T>
__device__ void start_vector_copy(T* shared, const T* global, std::uint64_t policy) {
  const auto address = static_cast<std::uint32_t>(__cvta_generic_to_shared(shared));
  asm volatile("cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2;" ::"r"(address),
               "l"(global), "l"(policy)
               : "memory");
}

__device__ inline void wait_for_vector_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

}  // namespace opbench::cuda
