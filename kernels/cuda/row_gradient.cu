#include "kernels/cuda/row_gradient.hpp"

#include "kernels/cuda/bound_kernel.hpp"
#include "kernels/cuda/row_gradient_kernels.cuh"
#include "kernels/cuda/start_kernel.cuh"
#include "kernels/row_gradient_operators.hpp"

namespace opbench::cuda {
namespace {

using GradientKernel = void (*)(GradientArguments, Band);

template <class T, bool Adds>
GradientKernel kernel_for(const BandPlan& plan) {
  constexpr int kVector = kVectorElements<T>;
  using Singles = RowGradientSteps<T, Adds, 1, kSinglePacks>;
  if (plan.team.rounds > 1) {
    return plan.width == 1
               ? reread_gradient_kernel<Singles>
               : reread_gradient_kernel<RowGradientSteps<T, Adds, kVector, kRareVectors>>;
  }
  GradientKernel kernel = held_gradient_kernel<Singles>;
  if (plan.width == 1) return kernel;
  with_power_of_two<kMostGradientElements / kVector>(plan.packs, [&](auto packs) {
    kernel = held_gradient_kernel<RowGradientSteps<T, Adds, kVector, decltype(packs)::value>>;
  });
  return kernel;
}

const Registration<Provider> registration(
    {"builtin", "cuda", names_in(row_gradient_operators()),
     make_implementation<BoundKernel<RowGradient, as_row_gradient, row_gradient_binding>>});

}  // namespace

BandWork row_gradient_work(const RowGradientProblem& problem, const RowGradientTensors& tensors) {
  BandWork work{.rows = problem.rows,
                .cols = problem.cols,
                .element_bytes = size_of(problem.dtype),
                .inputs = tensors.addend == nullptr ? 2 : 3,
                .tables = 1,
                .results = Results::gradients};
  for (const void* tensor : std::array<const void*, 6>{tensors.dy, tensors.x, tensors.addend,
                                                       tensors.dsum, tensors.dx, tensors.daddend})
    work.walk(tensor, work.element_bytes);
  return work;
}

std::size_t row_gradient_workspace_bytes(const RowGradientProblem& problem, const BandPlan& plan) {
  return plan.workspace_bytes() +
         ParameterSums::workspace_bytes(plan.parameter_parts(), problem.cols);
}

RowGradient::RowGradient(const RowGradientProblem& problem, const RowGradientTensors& like)
    : problem_(problem), plans_(row_gradient_work(problem, like), current_device_limits()) {}

std::size_t RowGradient::workspace_bytes() const {
  return std::max(row_gradient_workspace_bytes(problem_, plans_.aligned),
                  row_gradient_workspace_bytes(problem_, plans_.unaligned));
}

void RowGradient::operator()(const RowGradientTensors& tensors, void* workspace,
                             cudaStream_t stream) const {
  row_gradient_with_plan(problem_, plans_.for_work(row_gradient_work(problem_, tensors)), tensors,
                         workspace, stream);
}

void row_gradient_with_plan(const RowGradientProblem& problem, const BandPlan& plan,
                            const RowGradientTensors& tensors, void* workspace,
                            cudaStream_t stream) {
  const bool rows_sum = plan.column_blocks == 0;
  const ParameterSums sums(plan.groups, problem.cols, rows_sum ? tensors.dgamma : nullptr,
                           rows_sum ? tensors.dbeta : nullptr,
                           static_cast<char*>(workspace) + plan.workspace_bytes());
  if (problem.rows == 0) return sums.finish(stream);
  GradientArguments arguments{
      tensors,
      problem.alpha,
      1 / static_cast<float>(problem.cols),
      ColumnSource({tensors.gamma, problem.parameter_dtype}),
      problem.cols % plan.width == 0 && is_vector_aligned(tensors.gamma),
      lanes_for_columns(plan.chunk * plan.width / 4 + 3, plan.rows_at_once(), plan.threads),
      sums,
      ColumnStrips(problem.rows, problem.cols, plan)};
  arguments.prefetches.add({tensors.gamma, problem.parameter_dtype}, problem.cols);
  with_element_type(problem.dtype, [&]<class T>(T) {
    start_kernel(plan, stream,
                 tensors.addend == nullptr ? kernel_for<T, false>(plan) : kernel_for<T, true>(plan),
                 arguments, Band(problem.rows, problem.cols, plan, workspace));
  });
  sums.finish(stream);
}

}  // namespace opbench::cuda
