#pragma once

// Scores and results are held as tensor cores leave them. Of every four, a thread has two
// neighbouring columns of one row and the same columns of the row 8 below; the next four are 8
// columns on. So four lanes share a row.

#include "kernels/cuda/pack.cuh"

namespace opbench::cuda {

__device__ constexpr int row_of_element(int i) { return i / 2 % 2; }
__device__ constexpr int key_of_element(int i) { return i / 4 * 8 + i % 2; }
__device__ inline int lane_in_row() { return threadIdx.x % 4; }
__device__ inline int row_in_warp() { return threadIdx.x % kWarp / 4; }

__device__ inline bool any_in_warp(bool condition) {
  return __any_sync(~0U, static_cast<int>(condition)) != 0;
}

template <int Count, class Visit>
__device__ void for_count(Visit visit) {
#pragma unroll
  for (int i = 0; i < Count; ++i) visit(i);
}

// Lane i of a row ends with what was word i of all four. For 32 columns of 16 bits, that turns
// pairs into vectors, and back.
__device__ inline void transpose_in_row(std::uint32_t (&words)[4]) {
  for_count<4>([&](int round) {
    const int distance = 1 + round / 2;
    const int first = round % 2 * (3 - distance);
    const bool is_upper = (lane_in_row() & distance) != 0;
    const std::uint32_t got =
        __shfl_xor_sync(~0U, is_upper ? words[first] : words[first + distance], distance);
    words[first] = is_upper ? got : words[first];
    words[first + distance] = is_upper ? words[first + distance] : got;
  });
}

}  // namespace opbench::cuda
