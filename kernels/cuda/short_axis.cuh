#pragma once

// Neighbouring threads take neighbouring columns of packs, each down the whole axis.

#include "kernels/cuda/channel_elements.cuh"
#include "kernels/cuda/short_axis_plan.hpp"

namespace opbench::cuda {

// `inner` and `columns` count packs.
template <class Op, int Width, int Length>
__global__ void __launch_bounds__(kShortAxisThreads)
    short_axis_kernel(const __grid_constant__ Op op, Divisor inner, int columns) {
  constexpr int kColumns = columns_of_thread(Length, Width);
  const auto length = static_cast<int>(op.steps.problem.layout.spatial);
  const int pitch = inner.value * Width;
  std::int64_t starts[kColumns];
  int lengths[kColumns];
#pragma unroll
  for (int i = 0; i < kColumns; ++i) {
    const int column = (blockIdx.x * kColumns + i) * kShortAxisThreads + threadIdx.x;
    const auto [sample, within] = inner.divide(column);
    starts[i] = std::int64_t{sample * pitch} * length + within * Width;
    lengths[i] = column < columns ? length : 0;
  }
  const auto for_each_pack = [&](int i, auto visit) {
#pragma unroll
    for (int row = 0; row < Length; ++row) {
      if (row < lengths[i]) visit(row, starts[i] + std::int64_t{row} * pitch);
    }
  };

  wait_for_previous_kernel();
  typename Op::template Inputs<Width> held[kColumns][Length]{};
#pragma unroll
  for (int i = 0; i < kColumns; ++i)
    for_each_pack(i, [&](int row, std::int64_t at) { held[i][row] = op.template load<Width>(at); });
#pragma unroll
  for (int i = 0; i < kColumns; ++i) {
    Sums<2> sums[Width];
    const float centres[Width]{};
#pragma unroll
    for (const auto& inputs : held[i]) Op::absorb(sums, inputs, centres);
    for_each_pack(i, [&](int row, std::int64_t at) {
      store_pack(op.result() + at, op.map(held[i][row], [&](int slice) {
        return op.steps.of_softmax(sums[slice].values[0], sums[slice].values[1]);
      }));
    });
  }
}

}  // namespace opbench::cuda
