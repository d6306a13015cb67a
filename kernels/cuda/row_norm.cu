#include "kernels/cuda/row_norm.hpp"

#include <algorithm>

#include "kernels/cuda/band.cuh"
#include "kernels/cuda/bound_kernel.hpp"
#include "kernels/cuda/row_norm_choice.cuh"
#include "kernels/cuda/start_kernel.cuh"
#include "kernels/row_norm_operators.hpp"

namespace opbench::cuda {

extern template NormKernel norm_kernel<true>(const NormArguments&, const BandPlan&);

namespace {

RowNormTensors all_but_codes() {
  static float some;
  return {&some, &some, &some, &some, &some, &some, &some, &some, &some, &some};
}

const Registration<Provider> registration(
    {"builtin", "cuda", row_norm_names(),
     make_implementation<BoundKernel<RowNorm, as_row_norm, row_norm_binding>>});

}  // namespace

RowNorm::RowNorm(const RowNormProblem& problem) : RowNorm(problem, all_but_codes()) {}

RowNorm::RowNorm(const RowNormProblem& problem, const RowNormTensors& like)
    : problem_(problem), plans_(NormArguments(problem, like).work, current_device_limits()) {}

std::size_t RowNorm::workspace_bytes() const {
  return std::max(plans_.aligned.workspace_bytes(), plans_.unaligned.workspace_bytes());
}

void RowNorm::operator()(const RowNormTensors& tensors, void* workspace,
                         cudaStream_t stream) const {
  if (problem_.rows == 0) return;
  row_norm_with_plan(problem_, plans_.for_work(NormArguments(problem_, tensors).work), tensors,
                     workspace, stream);
}

void row_norm_with_plan(const RowNormProblem& problem, const BandPlan& plan,
                        const RowNormTensors& tensors, void* workspace, cudaStream_t stream) {
  const NormArguments arguments(problem, tensors);
  const NormKernel kernel = arguments.work.results != Results::floats
                                ? norm_kernel<true>(arguments, plan)
                                : norm_kernel<false>(arguments, plan);
  start_kernel(plan, stream, kernel, arguments, Band(problem.rows, problem.cols, plan, workspace));
}

template NormKernel norm_kernel<false>(const NormArguments&, const BandPlan&);

}  // namespace opbench::cuda
