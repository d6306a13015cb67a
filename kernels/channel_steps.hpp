#pragma once

// The arithmetic of the channel operators, for every backend. A kernel takes two sums of each
// slice, concludes a SliceResult from them, and maps each element through its channel's
// Coefficients.
//
// A norm's sums are its mean and its squared distances from that. A gradient's are those of dy and
// of dy * (x - centre). `Scalars` reads and writes single elements of any float dtype.

#include <cmath>

#include "kernels/channels.hpp"
#include "kernels/moments.hpp"

namespace opbench {

struct alignas(16) SliceResult {
  float centre = 0;
  float rstd = 1;
  float slope = 0;  // of a gradient against x - centre
  float shift = 0;
};

// The result is gain * dy + slope * (x - centre) + shift, where a norm has no dy.
struct alignas(16) Coefficients {
  float centre;
  float slope;
  float shift;
  float gain;
};

// What the formula takes for x.
enum class Operand : std::uint8_t { x, exp_of_x, zero };

OPBENCH_HOST_DEVICE inline float reciprocal_root(float value) {
#ifdef __CUDA_ARCH__
  return rsqrtf(value);
#else
  return 1 / std::sqrt(value);
#endif
}

// The running variance is unbiased, except that a single value counts as it is.
template <class Scalars>
OPBENCH_HOST_DEVICE void update_running(void* means, void* variances, Dtype dtype,
                                        std::int64_t channel, float momentum,
                                        const RunningMoments<float>& batch) {
  // Both are read before either is written, so that the reads overlap.
  const auto updated = [&](const void* running, float value) {
    return running == nullptr
               ? 0
               : (1 - momentum) * Scalars::get(running, dtype, channel) + momentum * value;
  };
  const float mean = updated(means, batch.mean);
  const float variance = updated(variances, quotient(batch.squares, fmaxf(batch.count - 1, 1)));
  if (means != nullptr) Scalars::set(means, dtype, channel, mean);
  if (variances != nullptr) Scalars::set(variances, dtype, channel, variance);
}

OPBENCH_HOST_DEVICE inline float nan_unless_finite(float value) {
  return fabsf(value) < INFINITY ? value : NAN;
}

template <class Scalars>
struct ChannelSteps {
  ChannelProblem problem;
  ChannelTensors tensors;
  float count = static_cast<float>(problem.layout.slice_length());
  float share = 1 / count;

  [[nodiscard]] OPBENCH_HOST_DEVICE float gamma(std::int64_t channel) const {
    return tensors.gamma == nullptr ? 1
                                    : Scalars::get(tensors.gamma, problem.parameter_dtype, channel);
  }

  [[nodiscard]] OPBENCH_HOST_DEVICE SliceResult from_running(std::int64_t channel) const {
    return {Scalars::get(tensors.running_mean, problem.running_dtype, channel),
            reciprocal_root(Scalars::get(tensors.running_var, problem.running_dtype, channel) +
                            problem.eps)};
  }
};

template <class Scalars>
struct NormalisingSteps : ChannelSteps<Scalars> {
  static constexpr bool kIsGradient = false;
  using ChannelSteps<Scalars>::problem;
  using ChannelSteps<Scalars>::tensors;

  // One caller for each slice is its writer.
  [[nodiscard]] OPBENCH_HOST_DEVICE SliceResult conclude(float mean, float squares,
                                                         std::int64_t slice, bool is_writer) const {
    if (!problem.training) return this->from_running(slice);
    const float rstd = reciprocal_root(squares * this->share + problem.eps);
    if (is_writer) {
      if (tensors.mean != nullptr) tensors.mean[slice] = nan_unless_finite(mean);
      if (tensors.rstd != nullptr) tensors.rstd[slice] = rstd;
      update_running<Scalars>(tensors.running_mean, tensors.running_var, problem.running_dtype,
                              slice, problem.momentum,
                              {this->count, nan_unless_finite(mean), squares});
    }
    return {mean, rstd};
  }

  [[nodiscard]] OPBENCH_HOST_DEVICE Coefficients coefficients(const SliceResult& slice,
                                                              std::int64_t channel) const {
    const float gain = this->gamma(channel) * slice.rstd;
    const float beta =
        tensors.beta == nullptr ? 0 : Scalars::get(tensors.beta, problem.parameter_dtype, channel);
    if (!is_code(problem.dtype)) return {slice.centre, gain, beta};
    return {problem.in_zero, quotient(gain * problem.in_scale, problem.out_scale),
            quotient(beta - slice.centre * gain, problem.out_scale) + problem.out_zero};
  }

  OPBENCH_HOST_DEVICE static float apply(const Coefficients& by, float x, float /*dy*/) {
    return (x - by.centre) * by.slope + by.shift;
  }
};

template <class Scalars>
struct GradientSteps : ChannelSteps<Scalars> {
  static constexpr bool kIsGradient = true;
  using ChannelSteps<Scalars>::problem;
  using ChannelSteps<Scalars>::tensors;

  [[nodiscard]] OPBENCH_HOST_DEVICE bool is_norm() const {
    return problem.step == ChannelStep::norm_gradient;
  }

  [[nodiscard]] OPBENCH_HOST_DEVICE Operand operand() const {
    if (problem.step == ChannelStep::log_softmax_gradient) return Operand::exp_of_x;
    return problem.training ? Operand::x : Operand::zero;
  }

  [[nodiscard]] OPBENCH_HOST_DEVICE float centre(std::int64_t slice) const {
    if (!is_norm()) return 0;
    return problem.training ? tensors.mean[slice]
                            : Scalars::get(tensors.running_mean, problem.running_dtype, slice);
  }

  [[nodiscard]] OPBENCH_HOST_DEVICE Coefficients of_softmax(float of_dy, float of_products) const {
    return {0, problem.step == ChannelStep::softmax_gradient ? -of_products : -of_dy, 0, 1};
  }

  // The centre and rstd.
  [[nodiscard]] OPBENCH_HOST_DEVICE SliceResult saved(std::int64_t slice) const {
    if (!is_norm()) return {};
    return problem.training ? SliceResult{tensors.mean[slice], tensors.rstd[slice]}
                            : this->from_running(slice);
  }

  [[nodiscard]] OPBENCH_HOST_DEVICE SliceResult conclude(float of_dy, float of_products,
                                                         std::int64_t slice, bool is_writer) const {
    if (!is_norm()) return {0, 1, of_softmax(of_dy, of_products).slope};
    const SliceResult known = saved(slice);
    if (is_writer && problem.layout.across_batch) {
      if (tensors.dgamma != nullptr) tensors.dgamma[slice] = of_products * known.rstd;
      if (tensors.dbeta != nullptr) tensors.dbeta[slice] = of_dy;
    }
    if (!problem.training) return {0, known.rstd};
    const float scale = -known.rstd * this->share;
    return {known.centre, known.rstd, of_products * known.rstd * scale * known.rstd, of_dy * scale};
  }

  [[nodiscard]] OPBENCH_HOST_DEVICE Coefficients coefficients(const SliceResult& slice,
                                                              std::int64_t channel) const {
    const float gamma = this->gamma(channel);
    const float weight = problem.weighs_channels() ? 1 : gamma;
    return {slice.centre, slice.slope * weight, slice.shift * weight, gamma * slice.rstd};
  }

  OPBENCH_HOST_DEVICE static float apply(const Coefficients& by, float x, float dy) {
    return by.gain * dy + ((x - by.centre) * by.slope + by.shift);
  }

  OPBENCH_HOST_DEVICE static float apply_softmax(const Coefficients& by, float y, float dy) {
    return y * (dy + by.slope);
  }
};

// One shard's statistics of one channel.
template <class Real>
OPBENCH_HOST_DEVICE RunningMoments<Real> shard_moments(const GatherProblem& problem,
                                                       const GatherTensors& tensors,
                                                       std::int64_t shard, std::int64_t channel) {
  const auto count = static_cast<Real>(tensors.counts[shard]);
  const Real deviation =
      quotient(Real{1}, Real{tensors.shard_rstd[shard * problem.channels + channel]});
  return {count, tensors.shard_mean[shard * problem.channels + channel],
          count * (deviation * deviation - problem.eps)};
}

template <class Scalars>
OPBENCH_HOST_DEVICE void conclude_gathering(const GatherProblem& problem,
                                            const GatherTensors& tensors, std::int64_t channel,
                                            RunningMoments<float> all) {
  all.squares = all.squares < 0 ? 0 : all.squares;  // a NaN stays
  all.mean = nan_unless_finite(all.mean);
  tensors.mean[channel] = all.mean;
  tensors.rstd[channel] = reciprocal_root(quotient(all.squares, all.count) + problem.eps);
  update_running<Scalars>(tensors.running_mean, tensors.running_var, Dtype::f32, channel,
                          problem.momentum, all);
}

}  // namespace opbench
