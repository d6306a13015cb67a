#pragma once

#include <cuda_runtime_api.h>

#include <array>

#include "kernels/cuda/attention/plan.hpp"

namespace opbench::cuda {

// Attention of one shape on the current device. It is used as RowNorm is.
class Attention {
 public:
  explicit Attention(const AttentionProblem& problem);

  [[nodiscard]] std::size_t workspace_bytes() const;
  void operator()(const AttentionTensors& tensors, void* workspace, cudaStream_t stream) const;

 private:
  AttentionProblem problem_;
  std::array<AttentionPlan, 2> plans_;  // for tensors that are not aligned, and that are
};

// Runs one of the candidate_plans(), for tests and tuning.
void attention_with_plan(const AttentionProblem& problem, const AttentionPlan& plan,
                         const AttentionTensors& tensors, void* workspace, cudaStream_t stream);

}  // namespace opbench::cuda
