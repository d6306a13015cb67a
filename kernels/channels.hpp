#pragma once

// Operators that reduce over channels' elements and then map each element: batch norm, group norm,
// their backward passes, and those of the softmaxes.

#include <array>
#include <cstdint>

#include "kernels/arithmetic.hpp"
#include "kernels/dtype.hpp"

namespace opbench {

// [batch, channels, spatial], or [batch, spatial, channels]. A slice is `group` neighbouring
// channels of one sample, or one channel of all samples.
struct ChannelLayout {
  std::int64_t batch = 0;
  std::int64_t channels = 0;
  std::int64_t spatial = 0;
  bool channels_last = false;
  bool across_batch = false;
  std::int64_t group = 1;

  [[nodiscard]] OPBENCH_HOST_DEVICE std::int64_t elements() const {
    return batch * channels * spatial;
  }
  // The tensor as `samples` of `positions` for each channel, with no slice in two of them.
  [[nodiscard]] std::int64_t samples() const { return across_batch ? 1 : batch; }
  [[nodiscard]] std::int64_t positions() const { return across_batch ? batch * spatial : spatial; }
  [[nodiscard]] std::int64_t groups() const { return channels / group; }
  [[nodiscard]] std::int64_t slices() const { return samples() * groups(); }
  [[nodiscard]] std::int64_t slice_length() const { return positions() * group; }
  // Whether a channel's elements lie in runs, and not each apart.
  [[nodiscard]] bool has_runs() const { return channels_last ? channels == 1 : spatial > 1; }
};

enum class ChannelStep : std::uint8_t {
  norm,
  norm_gradient,
  softmax_gradient,
  log_softmax_gradient
};

// Parameters and running statistics have a value for each channel, and mean and rstd one for each
// slice. A norm in training writes those two and updates the running statistics, where present.
struct ChannelTensors {
  const void* x = nullptr;  // for a softmax's gradient, its y
  const void* dy = nullptr;
  const void* gamma = nullptr;
  const void* beta = nullptr;
  void* running_mean = nullptr;
  void* running_var = nullptr;
  float* mean = nullptr;
  float* rstd = nullptr;
  void* result = nullptr;  // y or dx
  float* dgamma = nullptr;
  float* dbeta = nullptr;
};

struct ChannelProblem {
  ChannelStep step = ChannelStep::norm;
  Dtype dtype = Dtype::f32;  // a norm in inference may also have i8, u8 or i32
  ChannelLayout layout;
  Dtype parameter_dtype = Dtype::f32;
  Dtype running_dtype = Dtype::f32;
  bool training = true;  // if not, a batch norm uses the running statistics
  float eps = 0;
  float momentum = 0;
  // A norm works on (x - in_zero) * in_scale, and writes its result / out_scale + out_zero.
  float in_scale = 1;
  float in_zero = 0;
  float out_scale = 1;
  float out_zero = 0;

  [[nodiscard]] bool is_gradient() const { return step != ChannelStep::norm; }
  [[nodiscard]] bool reduces() const { return training || is_gradient(); }
  // A group's channels have different gammas, so each channel's sums are weighed before they meet.
  // They are also needed as they were, for dgamma and dbeta.
  [[nodiscard]] OPBENCH_HOST_DEVICE bool weighs_channels() const {
    return step == ChannelStep::norm_gradient && !layout.across_batch;
  }
  // What an empty tensor sets to 0, with a value for each channel. Either may be null.
  [[nodiscard]] std::array<float*, 2> results_of_nothing(const ChannelTensors& tensors) const {
    if (is_gradient()) return {tensors.dgamma, tensors.dbeta};
    return layout.across_batch ? std::array{tensors.mean, tensors.rstd} : std::array<float*, 2>{};
  }
};

// Merges the batch norm statistics of several shards, which are [shards, channels].
struct GatherProblem {
  std::int64_t shards = 0;
  std::int64_t channels = 0;
  float eps = 0;
  float momentum = 0;
};

struct GatherTensors {
  const float* shard_mean = nullptr;
  const float* shard_rstd = nullptr;
  const std::int32_t* counts = nullptr;  // their sum must not be 0
  float* running_mean = nullptr;         // these two are optional
  float* running_var = nullptr;
  float* mean = nullptr;
  float* rstd = nullptr;
};

}  // namespace opbench
