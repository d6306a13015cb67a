#pragma once

// For slices so short that their threads would have little to read: a block copies a tile of whole
// samples to shared memory, and works on it there. Host code only.

#include <optional>

#include "kernels/cuda/channel_plan.hpp"

namespace opbench::cuda {

inline constexpr int kSampleThreads = 256;

struct SamplePlan {
  int samples = 0;  // in a tile, which starts on a vector boundary
  int lanes = 1;    // for each slice
  int threads = kSampleThreads;
  std::int64_t groups = 0;  // blocks, which take the tiles in turn
  int input_bytes = 0;      // of shared memory for each input; the sums of dgamma and dbeta follow
  int shared_bytes = 0;
  Team team;

  [[nodiscard]] std::int64_t blocks() const { return groups; }
  [[nodiscard]] std::int64_t parameter_parts(const ChannelWork& work) const {
    return work.sums_parameters ? groups : 0;
  }
};

// None where a ChannelPlan is faster. The work must not be empty.
std::optional<SamplePlan> sample_plan(const ChannelWork& work, const DeviceLimits& device);

}  // namespace opbench::cuda
