#include "kernels/cuda/row_norm.hpp"

#include <algorithm>

#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/row_norm_op.cuh"
#include "kernels/implementation.hpp"

namespace opbench::cuda {
namespace {

bool is_aligned(const void* pointer) {
  return misalignment(static_cast<const char*>(pointer)) == 0;
}

template <class Visit>
void with_flag(bool flag, Visit visit) {
  if (flag) return visit(std::true_type{});
  visit(std::false_type{});
}

class BuiltinRowNorm final : public Implementation {
 public:
  explicit BuiltinRowNorm(const Problem& problem)
      : op_(row_norm_operator(problem)), norm_(as_row_norm(problem)) {}

  [[nodiscard]] std::size_t workspace_bytes() const override { return norm_.workspace_bytes(); }

  void launch(const Buffers& buffers) override {
    norm_(op_.arrange(buffers.tensors), buffers.workspace,
          static_cast<cudaStream_t>(buffers.stream));
  }

 private:
  const RowNormOperator& op_;
  RowNorm norm_;
};

const Registration<Provider> registration({"builtin", "cuda", row_norm_names(),
                                           make_implementation<BuiltinRowNorm>});

}  // namespace

Workload row_norm_workload(const RowNormProblem& problem, bool x_is_aligned) {
  return {.view = {problem.rows, problem.cols, 1},
          .element_bytes = size_of(problem.dtype),
          .alignment = x_is_aligned ? Alignment::vector : Alignment::alike,
          .most_vectors = kNormVectors,
          .has_tiles = false,
          .statistic_bytes = sizeof(Moments)};
}

RowNorm::RowNorm(const RowNormProblem& problem) : problem_(problem) {
  if (problem.rows == 0) return;
  aligned_ = best_plan(row_norm_workload(problem, true), current_device_limits());
  unaligned_ = best_plan(row_norm_workload(problem, false), current_device_limits());
}

std::size_t RowNorm::workspace_bytes() const {
  return std::max(aligned_.workspace_bytes(sizeof(Moments)),
                  unaligned_.workspace_bytes(sizeof(Moments)));
}

void RowNorm::operator()(const RowNormTensors& tensors, void* workspace,
                         cudaStream_t stream) const {
  if (problem_.rows == 0) return;
  row_norm_with_plan(problem_, is_aligned(tensors.x) ? aligned_ : unaligned_, tensors, workspace,
                     stream);
}

void row_norm_with_plan(const RowNormProblem& problem, const Plan& plan,
                        const RowNormTensors& tensors, void* workspace, cudaStream_t stream) {
  const std::array<const void*, 8> walked{tensors.x,     tensors.addend, tensors.bias,
                                          tensors.gamma, tensors.beta,   tensors.y,
                                          tensors.y_f32, tensors.sum};
  const bool skewed = problem.cols * size_of(problem.dtype) % kVectorBytes != 0 ||
                      !std::ranges::all_of(walked, is_aligned);
  const AxisView view{problem.rows, problem.cols, 1};
  const Launch launch{view, plan, stream};
  with_element_type(problem.dtype, [&]<class T>(T) {
    with_flag(tensors.addend != nullptr, [&](auto adds) {
      with_flag(skewed, [&](auto skew) {
        using Op = RowNormOp<T, decltype(adds)::value, decltype(skew)::value>;
        launch.rows(Op{static_cast<const T*>(tensors.x), tensors, problem, workspace});
      });
    });
  });
}

}  // namespace opbench::cuda
