#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <cstddef>

#include "kernels/cuda/sample_plan.hpp"

namespace opbench::cuda {

// A channel operator of one shape on the current device. It is used as RowNorm is.
class Channels {
 public:
  explicit Channels(const ChannelProblem& problem);

  [[nodiscard]] std::size_t workspace_bytes() const;
  void operator()(const ChannelTensors& tensors, void* workspace, cudaStream_t stream) const;

 private:
  ChannelProblem problem_;
  std::array<ChannelPlan, 2> plans_;       // for tensors that are not aligned, and that are
  std::optional<SamplePlan> sample_plan_;  // comes before the second of them
};

// These run one of the candidate_plans(), for tests and tuning.
std::size_t channel_workspace_bytes(const ChannelWork& work, const ChannelPlan& plan);
void channels_with_plan(const ChannelProblem& problem, const ChannelPlan& plan,
                        const ChannelTensors& tensors, void* workspace, cudaStream_t stream);

void gather_statistics(const GatherProblem& problem, const GatherTensors& tensors,
                       cudaStream_t stream);

}  // namespace opbench::cuda
