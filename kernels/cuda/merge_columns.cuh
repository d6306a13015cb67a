#pragma once

// The one column reduction: parts are merged in an order that depends only on their number.

#include <bit>

#include "kernels/arithmetic.hpp"
#include "kernels/cuda/moments.cuh"

namespace opbench::cuda {

// How many lanes should share a column.
inline int lanes_for_columns(std::int64_t columns, std::int64_t parts, int threads) {
  const auto spare = std::bit_floor(
      static_cast<std::uint64_t>(std::clamp<std::int64_t>(threads / columns, 1, kWarp)));
  return static_cast<int>(std::min<std::uint64_t>(spare, std::bit_ceil<std::uint64_t>(parts)));
}

template <class Statistic, int Count>
__device__ Statistic merge_all(const Statistic (&parts)[Count]) {
  Statistic total = parts[0];
#pragma unroll
  for (int i = 1; i < Count; ++i) total.join(parts[i]);
  return total;
}

// In two passes, which need one division for all.
template <int Count>
__device__ Moments merge_all(const Moments (&parts)[Count]) {
  float count = 0;
  float sum = 0;
#pragma unroll
  for (const Moments& part : parts) {
    count += part.count;
    sum = fmaf(part.count, part.mean - parts[0].mean, sum);
  }
  const float mean = parts[0].mean + average(sum, count);
  float squares = 0;
#pragma unroll
  for (const Moments& part : parts)
    squares += fmaf(part.count * (part.mean - mean), part.mean - mean, part.squares);
  return {count, mean, squares};
}

// Calls put(column, the merge of get(part, column)) on one thread for each column. All threads of
// the block must take part. `Batch` loads are under way at once.
template <class Statistic, int Batch = 4, class Get, class Put>
__device__ void merge_columns(int columns, int parts, int lanes, Get get, Put put) {
  const int lane_bits = __ffs(lanes) - 1;
  const int lane = threadIdx.x & (lanes - 1);
#pragma unroll 1
  for (int first = 0; first < columns; first += blockDim.x >> lane_bits) {
    const int column = first + (threadIdx.x >> lane_bits);
    Statistic total;
#pragma unroll 1
    for (int part = lane; part < parts && column < columns; part += Batch * lanes) {
      Statistic batch[Batch];
#pragma unroll
      for (int i = 0; i < Batch; ++i) {
        if (part + i * lanes < parts) batch[i] = get(part + i * lanes, column);
      }
      total.join(merge_all(batch));
    }
    __syncwarp();
    total = total.across(Lanes{lanes});
    __syncwarp();  // `put` may write where another lane read
    if (lane == 0 && column < columns) put(column, total);
  }
}

}  // namespace opbench::cuda
