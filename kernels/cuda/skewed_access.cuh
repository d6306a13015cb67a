#pragma once

// Vector accesses to a tensor that may be aligned otherwise than the one being walked.

#include "kernels/cuda/global_memory.cuh"

namespace opbench::cuda {

// Loads the two aligned vectors that hold the wanted one and shifts them together. Only at the
// tensor's `end`, where the second may not exist, does it load elements singly.
template <class T>
__device__ Vector<T> load_skewed(const T* from, const T* end) {
  constexpr int kVector = kVectorElements<T>;
  const int shift = misalignment(from);
  if (shift == 0) return load_pack<kVector>(from);
  Vector<T> vector{};
  if (from - shift + 2 * kVector > end) {
#pragma unroll
    for (int i = 0; i < kVector; ++i) {
      vector.words[i * sizeof(T) / 4] |= std::uint32_t{load_pack<1>(from + i).words[0]}
                                         << (i * sizeof(T) % 4 * 8);
    }
    return vector;
  }
  const Vector<T> low = load_pack<kVector>(from - shift);
  const Vector<T> high = load_pack<kVector>(from - shift + kVector);
  std::uint32_t words[8];
#pragma unroll
  for (int i = 0; i < 8; ++i) words[i] = i < 4 ? low.words[i % 4] : high.words[i % 4];
  // Registers cannot be indexed at run time, so the shift is made bit by bit.
  const int bytes = shift * sizeof(T);
#pragma unroll
  for (int i = 0; i < 6; ++i) words[i] = (bytes & 8) != 0 ? words[i + 2] : words[i];
#pragma unroll
  for (int i = 0; i < 5; ++i) words[i] = (bytes & 4) != 0 ? words[i + 1] : words[i];
#pragma unroll
  for (int i = 0; i < 4; ++i)
    vector.words[i] = __funnelshift_r(words[i], words[i + 1], bytes % 4 * 8);
  return vector;
}

template <class T>
__device__ void store_skewed(T* to, const Vector<T>& vector, Eviction eviction) {
  if (misalignment(to) == 0) return store_global(to, vector, eviction);
#pragma unroll
  for (int i = 0; i < kVectorElements<T>; ++i) {
    Pack<T, 1> element;
    element.words[0] = vector.words[i * sizeof(T) / 4] >> (i * sizeof(T) % 4 * 8);
    store_pack(to + i, element);
  }
}

}  // namespace opbench::cuda
