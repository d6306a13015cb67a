#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <map>

#include "kernels/cuda/plan.hpp"
#include "kernels/softmax.hpp"

namespace opbench::cuda {

// Softmax or log_softmax of one shape on the current device. Construction plans the launch; calls
// neither allocate nor synchronise, and may be captured in a graph.
class Softmax {
 public:
  explicit Softmax(const SoftmaxProblem& problem);

  [[nodiscard]] std::size_t workspace_bytes() const;

  // x and y need only their elements' alignment, the workspace 8 bytes. Throws if the launch fails.
  void operator()(const void* x, void* y, void* workspace, cudaStream_t stream) const;

 private:
  SoftmaxProblem problem_;
  std::map<Alignment, Plan> plans_;
};

// Runs one of candidate_plans(), for tests and tuning.
void softmax_with_plan(const SoftmaxProblem& problem, const Plan& plan, const void* x, void* y,
                       void* workspace, cudaStream_t stream);

}  // namespace opbench::cuda
