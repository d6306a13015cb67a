#pragma once

#include "kernels/cuda/attention/mask.cuh"
#include "kernels/cuda/reduce.cuh"

namespace opbench::cuda {

__device__ inline float exp2_fast(float exponent) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(exponent));
  return exponent;
}

// Weights are 2^((score - max) * factor). The maximum starts finite, so that forbidden keys alone
// give weights of 0 and not NaN.
struct alignas(16) RowState {
  float max = -FLT_MAX;
  float sum = 0;
  float factor = 0;

  // Turns weights under this maximum into weights under a higher one.
  __device__ float correction(float new_max) const { return exp2_fast((max - new_max) * factor); }
};

// For a thread's two rows. Four lanes share each, and add up their sums only at the end.
class OnlineSoftmax {
 public:
  float corrections[2];

  OnlineSoftmax() = default;
  template <class Mask>
  __device__ explicit OnlineSoftmax(const Mask& mask)
      : rows_{{.factor = mask.factor(0)}, {.factor = mask.factor(1)}} {}

  // Turns scores into weights of at most 2^Slack. The maximum rises only when they would pass that,
  // and the result says whether all that came before must then be multiplied by the corrections.
  template <int Slack, std::size_t Count>
  __device__ bool weigh(::cuda::std::array<float, Count>& scores) {
    float maxima[4] = {scores[0], scores[1], scores[2], scores[3]};
#pragma unroll
    for (int i = 4; i < Count; ++i) maxima[i % 4] = fmaxf(maxima[i % 4], scores[i]);
    float shifts[2];
    bool is_in_range = true;
    for_count<2>([&](int half) {
      maxima[half] = fmaxf(maxima[2 * half], maxima[2 * half + 1]);
      shifts[half] = -rows_[half].max * rows_[half].factor;
      is_in_range &= fmaf(maxima[half], rows_[half].factor, shifts[half]) <= Slack;
      is_in_range &= fabsf(shifts[half]) <= kLargestShift;
    });
    const bool rises = any_in_warp(!is_in_range);
    if (rises) {
      for_count<2>([&](int half) {
        RowState& row = rows_[half];
        const float max = fmaxf(row.max, Lanes{4}.max(maxima[half]));
        corrections[half] = row.correction(max);
        row = {max, row.sum * corrections[half], row.factor};
        shifts[half] = -max * row.factor;
      });
      if (any_in_warp(fmaxf(fabsf(shifts[0]), fabsf(shifts[1])) > kLargestShift)) {
        for_each(scores, [&](float& score, int i) { score -= rows_[row_of_element(i)].max; });
        shifts[0] = shifts[1] = 0;
      }
    }
    float sums[4] = {rows_[0].sum, 0, rows_[1].sum, 0};
    for_each(scores, [&](float& score, int i) {
      score = exp2_fast(fmaf(score, rows_[row_of_element(i)].factor, shifts[row_of_element(i)]));
      sums[i % 4] = i == 1 || i == 3 ? score : sums[i % 4] + score;
    });
    rows_[0].sum = sums[0] + sums[1];
    rows_[1].sum = sums[2] + sums[3];
    return rises;
  }

  template <std::size_t Count>
  __device__ void correct(::cuda::std::array<float, Count>& results) const {
    for_each(results, [&](float& result, int i) { result *= corrections[row_of_element(i)]; });
  }

  __device__ RowState whole_row(int half) const {
    RowState row = rows_[half];
    row.sum += __shfl_xor_sync(~0U, row.sum, 1);
    row.sum += __shfl_xor_sync(~0U, row.sum, 2);
    return row;
  }

 private:
  // One fused step rounds the shift, which for huge scores is more than the exponent's range.
  static constexpr float kLargestShift = 1024;

  RowState rows_[2];
};

// Weights have room to spare in f16, which saves most of the corrections. Parts are lifted first.
template <class T>
inline constexpr int kWeightSlack = sizeof(T) == 2 ? 8 : 2;

}  // namespace opbench::cuda
