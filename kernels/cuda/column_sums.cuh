#pragma once

// dgamma and dbeta straight from the tensors, by blocks that take all the rows of a few columns.

#include "kernels/cuda/global_memory.cuh"
#include "kernels/cuda/meeting.cuh"
#include "kernels/cuda/merge_columns.cuh"
#include "kernels/row_gradient.hpp"

namespace opbench::cuda {

struct ColumnStrips {
  std::int64_t rows;
  std::int64_t cols;
  unsigned first_block;
  int lane_bits;  // a lane has four columns
  int merge_lanes;
  bool is_aligned;

  ColumnStrips(std::int64_t row_count, std::int64_t width, const BandPlan& plan)
      : rows(row_count),
        cols(width),
        first_block(plan.row_blocks()),
        lane_bits(std::countr_zero<unsigned>(std::max(plan.column_lanes, 1))),
        merge_lanes(lanes_for_columns(2 << lane_bits, std::max(plan.threads >> lane_bits, 1),
                                      plan.threads)),
        is_aligned(plan.width > 1 && width % 4 == 0) {}

  __device__ bool has_this_block() const { return blockIdx.x >= first_block; }
};

// Past the last that is available, that one is repeated.
template <bool Aligned, class T>
__device__ Floats<4> load_four(const T* from, std::int64_t available) {
  if constexpr (Aligned) return widen(load_pack<4>(from));
  const auto last = static_cast<int>(min(available - 1, std::int64_t{3}));
  Floats<4> values;
  for_each(values,
           [&](float& value, int i) { value = widen(load_pack<1>(from + min(i, last)))[0]; });
  return values;
}

template <class T, bool Adds, bool Aligned>
__device__ void add_to_columns(const RowGradientTensors& tensors, float alpha,
                               const ColumnStrips& strips, std::int64_t column, Sums<4>& dgamma,
                               Sums<4>& dbeta) {
  constexpr int kRows = Aligned ? 4 : 2;  // loads under way at once
  const int down = blockDim.x >> strips.lane_bits;
  const auto load = [&](const void* tensor, std::int64_t row) {
    return load_four<Aligned>(static_cast<const T*>(tensor) + row * strips.cols + column,
                              strips.cols - column);
  };
#pragma unroll 1
  for (std::int64_t first = threadIdx.x >> strips.lane_bits; first < strips.rows;
       first += kRows * down) {
#pragma unroll
    for (int step = 0; step < kRows; ++step) {
      // A row too many repeats the first, so that no branch holds the loads up.
      const bool exists = first + step * down < strips.rows;
      const std::int64_t row = exists ? first + step * down : first;
      Floats<4> dy = load(tensors.dy, row);
      const Floats<4> x = load(tensors.x, row);
      const Floats<4> addend = Adds ? load(tensors.addend, row) : Floats<4>{};
      const float rstd = tensors.rstd[row];
      const float mean = (tensors.mean == nullptr ? tensors.rstd : tensors.mean)[row];
      for_each(dy, [&](float value, int i) {
        const float h =
            ((Adds ? fmaf(alpha, x[i], addend[i]) : x[i]) - (tensors.mean == nullptr ? 0 : mean)) *
            rstd;
        dgamma.values[i] += exists ? value * h : 0;
        dbeta.values[i] += exists ? value : 0;
      });
    }
  }
}

template <class T, bool Adds>
__device__ void sum_columns(const RowGradientTensors& tensors, float alpha,
                            const ColumnStrips& strips) {
  const int across = 1 << strips.lane_bits;
  const std::int64_t first = std::int64_t{blockIdx.x - strips.first_block} * across * 4;
  const int lane = threadIdx.x & (across - 1);
  wait_for_previous_kernel();
  if (tensors.dgamma == nullptr && tensors.dbeta == nullptr) return;
  Sums<4> dgamma;
  Sums<4> dbeta;
  if (const std::int64_t column = first + 4 * lane; column < strips.cols) {
    if (strips.is_aligned) {
      add_to_columns<T, Adds, true>(tensors, alpha, strips, column, dgamma, dbeta);
    } else {
      add_to_columns<T, Adds, false>(tensors, alpha, strips, column, dgamma, dbeta);
    }
  }
  auto* staged = reinterpret_cast<Sums<4>*>(dynamic_shared_memory());
  staged[2 * threadIdx.x - lane] = dgamma;
  staged[2 * threadIdx.x - lane + across] = dbeta;
  __syncthreads();
  merge_columns<Sums<4>>(
      2 * across, blockDim.x >> strips.lane_bits, strips.merge_lanes,
      [&](int row, int index) { return staged[2 * row * across + index]; },
      [&](int index, Sums<4> total) {
        float* to = index < across ? tensors.dgamma : tensors.dbeta;
        const std::int64_t column = first + 4 * (index & (across - 1));
        for_each(total.values, [&](float value, int i) {
          if (to != nullptr && column + i < strips.cols) to[column + i] = value;
        });
      });
}

}  // namespace opbench::cuda
