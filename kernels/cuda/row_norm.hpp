#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

#include "kernels/cuda/plan.hpp"
#include "kernels/row_norm.hpp"

namespace opbench::cuda {

// A row norm of one shape on the current device. Construction plans the launch; calls neither
// allocate nor synchronise, and may be captured in a graph.
class RowNorm {
 public:
  explicit RowNorm(const RowNormProblem& problem);

  [[nodiscard]] std::size_t workspace_bytes() const;

  // Tensors need only their elements' alignment, the workspace 16 bytes. Throws if the launch
  // fails.
  void operator()(const RowNormTensors& tensors, void* workspace, cudaStream_t stream) const;

 private:
  RowNormProblem problem_;
  Plan aligned_;
  Plan unaligned_;
};

// Runs one of the candidate_plans() of a row_norm_workload(), for tests.
Workload row_norm_workload(const RowNormProblem& problem, bool x_is_aligned);
void row_norm_with_plan(const RowNormProblem& problem, const Plan& plan,
                        const RowNormTensors& tensors, void* workspace, cudaStream_t stream);

}  // namespace opbench::cuda
