#include "kernels/cpu/softmax.hpp"

#include "kernels/cpu/targets.hpp"
#include "kernels/implementation.hpp"

// Highway includes this file again for each target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/softmax.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/cpu/reduction-inl.hpp"
#include "kernels/cpu/softmax_policy-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {
namespace {

void run_softmax(const SoftmaxProblem& problem, const void* x, void* y, void* workspace) {
  const Tiling tiling(problem.view, kLanes);
  with_storage(problem.dtype, tiling, y, [&]<class Storage>(Storage) HWY_ATTR {
    if (problem.kind == SoftmaxKind::softmax) {
      Reduction<Storage, MaxAndExpSum, SoftmaxEpilogue>(tiling, x, y).run(workspace);
    } else {
      Reduction<Storage, MaxAndExpSum, LogSoftmaxEpilogue>(tiling, x, y).run(workspace);
    }
  });
}

}  // namespace
}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opbench::cpu {
namespace {

HWY_EXPORT(run_softmax);
HWY_EXPORT(reduction_workspace_bytes);

class BuiltinSoftmax final : public Implementation {
 public:
  explicit BuiltinSoftmax(const Problem& problem) : problem_(as_softmax(problem)) {}

  [[nodiscard]] std::size_t workspace_bytes() const override {
    return softmax_workspace_bytes(problem_);
  }

  void launch(const Buffers& buffers) override {
    softmax(problem_, buffers.tensors[0], buffers.tensors[1], buffers.workspace);
  }

 private:
  SoftmaxProblem problem_;
};

const Registration<Provider> registration(
    {"builtin", "cpu", {"softmax", "log_softmax"}, make_implementation<BuiltinSoftmax>});

}  // namespace

std::size_t softmax_workspace_bytes(const SoftmaxProblem& problem) {
  if (problem.view.elements() == 0) return 0;
  return HWY_DYNAMIC_DISPATCH(reduction_workspace_bytes)(problem.view);
}

void softmax(const SoftmaxProblem& problem, const void* x, void* y, void* workspace) {
  if (problem.view.elements() == 0) return;
  HWY_DYNAMIC_DISPATCH(run_softmax)(problem, x, y, workspace);
}

}  // namespace opbench::cpu
#endif
