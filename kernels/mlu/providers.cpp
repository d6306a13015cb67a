// The MLU kernels as implementations.

#include "kernels/implementation.hpp"
#include "kernels/mlu/device.hpp"
#include "kernels/mlu/kernels.hpp"
#include "kernels/row_norm_operators.hpp"
#include "kernels/softmax.hpp"

namespace opbench::mlu::OPBENCH_MLU {
namespace {

class Builtin : public Implementation {
 public:
  [[nodiscard]] std::size_t workspace_bytes() const override { return mlu::workspace_bytes(walk_); }

  void launch(const Buffers& buffers) override {
    if (walk_.tasks == 0) return;
    start(buffers.tensors, walk_, buffers.workspace, static_cast<cnrtQueue_t>(buffers.stream));
    check(cnrtGetLastError(), "a launch failed");
  }

 protected:
  void plan(const Problem& problem, const AxisView& view, const Needs& needs) {
    if (problem.dtype == Dtype::bf16 && attribute(cnrtAttrBF16ComputingSupported) == 0)
      throw std::runtime_error("this MLU has no bf16");
    if (view.elements() > 0)
      walk_ = plan_walk(view.outer, view.dim, view.inner, needs, core_count());
  }

  virtual void start(std::span<void* const> tensors, const Walk& walk, void* workspace,
                     cnrtQueue_t queue) const = 0;

 private:
  Walk walk_;
};

class BuiltinSoftmax final : public Builtin {
 public:
  explicit BuiltinSoftmax(const Problem& problem) : problem_(as_softmax(problem)) {
    plan(problem, problem_.view, {size_of(problem.dtype)});
  }

 private:
  void start(std::span<void* const> tensors, const Walk& walk, void* workspace,
             cnrtQueue_t queue) const override {
    softmax({problem_.dtype, problem_.kind == SoftmaxKind::log_softmax, tensors[0], tensors[1]},
            walk, workspace, queue);
  }

  SoftmaxProblem problem_;
};

class BuiltinRowNorm final : public Builtin {
 public:
  explicit BuiltinRowNorm(const Problem& problem)
      : problem_(as_row_norm(problem)), bind_(row_norm_binding(problem)) {
    const RowNormTensors t = bind_.placeholders();
    const auto present = [](const void* tensor) { return tensor != nullptr ? 1 : 0; };
    const int full_bias = problem_.full_bias ? present(t.bias) : 0;
    plan(problem, problem.row_view(),
         {size_of(problem_.dtype), 1 + present(t.addend) + full_bias,
          present(t.gamma) + present(t.beta) + present(t.bias) - full_bias});
  }

 private:
  void start(std::span<void* const> tensors, const Walk& walk, void* workspace,
             cnrtQueue_t queue) const override {
    const RowNormProblem& p = problem_;
    const RowNormTensors t = bind_(tensors);
    row_norm({p.dtype, p.addend_dtype, p.parameter_dtype, p.centred, p.full_bias, p.eps, p.alpha,
              t.x, t.addend, t.bias, t.gamma, t.beta, t.y, t.sum, t.mean, t.rstd},
             walk, workspace, queue);
  }

  RowNormProblem problem_;
  Binding<RowNormTensors> bind_;
};

const Registration<Provider> softmaxes(
    {"builtin", kBackend, {"softmax", "log_softmax"}, make_implementation<BuiltinSoftmax>});
const Registration<Provider> norms({"builtin",
                                    kBackend,
                                    {"layer_norm", "rms_norm", "add_layer_norm", "add_rms_norm",
                                     "inplace_add_layer_norm", "inplace_add_rms_norm", "deep_norm"},
                                    make_implementation<BuiltinRowNorm>});

}  // namespace
}  // namespace opbench::mlu::OPBENCH_MLU
