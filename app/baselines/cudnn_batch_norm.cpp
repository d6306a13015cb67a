#include "app/baselines/cudnn.hpp"
#include "kernels/channel_operators.hpp"

namespace opbench {
namespace {

using cudnn::check;

constexpr float kOne = 1;
constexpr float kZero = 0;
constexpr auto kAlone = CUDNN_BATCHNORM_OPS_BN;  // with no fused addition or activation

class CudnnBatchNorm final : public cudnn::Baseline {
 public:
  explicit CudnnBatchNorm(const Problem& problem)
      : problem_(as_channel_problem(problem)),
        bind_(channel_binding(problem)),
        eps_(problem.attribute<double>("eps")) {
    const ChannelTensors present = bind_.placeholders();
    const auto require = [](bool condition, const char* what) {
      if (!condition) throw std::runtime_error(std::string("cuDNN's batch norm needs ") + what);
    };
    require(problem_.layout.elements() > 0, "at least one element");
    require(problem_.parameter_dtype == Dtype::f32 && problem_.running_dtype == Dtype::f32,
            "f32 parameters and statistics");
    if (problem_.is_gradient()) {
      require(problem_.training && problem.chooses("output_mask", "111"),
              "training, and all three gradients");
    } else {
      require(present.gamma != nullptr && present.beta != nullptr, "gamma and beta");
    }
    const ChannelLayout& layout = problem_.layout;
    // With the channels last, the plain mode can be 50 times slower, which would flatter a rival.
    if (problem_.training && !layout.has_runs()) mode_ = CUDNN_BATCHNORM_SPATIAL_PERSISTENT;
    data_ = layout.spatial == 1
                ? cudnn::describe_tensor(problem_.dtype, {1, layout.channels, layout.batch}, true)
                : cudnn::describe_tensor(problem_.dtype,
                                         {layout.batch, layout.channels, layout.spatial},
                                         layout.channels_last);
    parameters_ = cudnn::describe_tensor(Dtype::f32, {1, layout.channels, 1});
    if (problem_.training) ask_for_memory();
  }

  [[nodiscard]] std::size_t workspace_bytes() const override {
    return scratch_bytes_ + reserve_bytes_;
  }

  void launch(const Buffers& buffers) override {
    const ChannelTensors t = bind_(buffers.tensors);
    auto* data = data_.get();
    void* reserve = static_cast<char*>(buffers.workspace) + scratch_bytes_;
    if (problem_.is_gradient()) {
      check(backward_(handle_for(buffers), mode_, kAlone, &kOne, &kZero, &kOne, &kZero, data, t.x,
                      nullptr, nullptr, data, t.dy, nullptr, nullptr, data, t.result,
                      parameters_.get(), t.gamma, nullptr, t.dgamma, t.dbeta, eps_, t.mean, t.rstd,
                      nullptr, buffers.workspace, scratch_bytes_, reserve, reserve_bytes_));
    } else if (problem_.training) {
      check(train_(handle_for(buffers), mode_, kAlone, &kOne, &kZero, data, t.x, nullptr, nullptr,
                   data, t.result, parameters_.get(), t.gamma, t.beta, problem_.momentum,
                   t.running_mean, t.running_var, eps_, t.mean, t.rstd, nullptr, buffers.workspace,
                   scratch_bytes_, reserve, reserve_bytes_));
    } else {
      check(infer_(handle_for(buffers), mode_, &kOne, &kZero, data, t.x, data, t.result,
                   parameters_.get(), t.gamma, t.beta, t.running_mean, t.running_var, eps_));
    }
  }

 private:
  void ask_for_memory() {
    auto* data = data_.get();
    check(problem_.is_gradient()
              ? OPBENCH_CUDNN(cudnnGetBatchNormalizationBackwardExWorkspaceSize)(
                    cudnn::handle(), mode_, kAlone, data, data, data, nullptr, data,
                    parameters_.get(), nullptr, &scratch_bytes_)
              : OPBENCH_CUDNN(cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize)(
                    cudnn::handle(), mode_, kAlone, data, data, data, parameters_.get(), nullptr,
                    &scratch_bytes_));
    scratch_bytes_ = round_up(scratch_bytes_, 256);
    check(OPBENCH_CUDNN(cudnnGetBatchNormalizationTrainingExReserveSpaceSize)(
        cudnn::handle(), mode_, kAlone, nullptr, data, &reserve_bytes_));
  }

  ChannelProblem problem_;
  Binding<ChannelTensors> bind_;
  double eps_;
  cudnnBatchNormMode_t mode_ = CUDNN_BATCHNORM_SPATIAL;
  std::size_t scratch_bytes_ = 0;
  std::size_t reserve_bytes_ = 0;
  cudnn::Tensor data_;
  cudnn::Tensor parameters_;
  decltype(&cudnnBatchNormalizationForwardTrainingEx) train_ =
      OPBENCH_CUDNN(cudnnBatchNormalizationForwardTrainingEx);
  decltype(&cudnnBatchNormalizationForwardInference) infer_ =
      OPBENCH_CUDNN(cudnnBatchNormalizationForwardInference);
  decltype(&cudnnBatchNormalizationBackwardEx) backward_ =
      OPBENCH_CUDNN(cudnnBatchNormalizationBackwardEx);
};

const Registration<Provider> registration(
    {"cudnn", "cuda", {"batch_norm", "batch_norm_backward"}, make_implementation<CudnnBatchNorm>});

}  // namespace
}  // namespace opbench
