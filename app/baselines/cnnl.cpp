// CNNL's softmax and layer norm.

#include <cnnl.h>

#include "kernels/implementation.hpp"
#include "kernels/mlu/device.hpp"
#include "kernels/row_norm_operators.hpp"

namespace opbench::mlu::OPBENCH_MLU {
namespace {

using Descriptor = std::shared_ptr<std::remove_pointer_t<cnnlTensorDescriptor_t>>;

void require(cnnlStatus_t status) {
  if (status != CNNL_STATUS_SUCCESS)
    throw std::runtime_error(std::string("CNNL: ") + cnnlGetErrorString(status));
}

Descriptor describe(Dtype dtype, const Shape& shape) {
  const std::int64_t elements = element_count(shape);
  if (elements == 0 || elements > INT32_MAX)
    throw std::runtime_error("this baseline takes 1 to 2^31 elements");
  cnnlTensorDescriptor_t created = nullptr;
  require(cnnlCreateTensorDescriptor(&created));
  Descriptor descriptor(created, cnnlDestroyTensorDescriptor);
  const std::vector<int> sizes(shape.begin(), shape.end());
  const cnnlDataType_t narrow = dtype == Dtype::f16 ? CNNL_DTYPE_HALF : CNNL_DTYPE_BFLOAT16;
  require(cnnlSetTensorDescriptor(created, CNNL_LAYOUT_ARRAY,
                                  dtype == Dtype::f32 ? CNNL_DTYPE_FLOAT : narrow,
                                  static_cast<int>(sizes.size()), sizes.data()));
  return descriptor;
}

cnnlHandle_t shared_handle() {
  static auto* const handle = [] {
    cnnlHandle_t created = nullptr;
    require(cnnlCreate(&created));
    return created;
  }();
  return handle;
}

cnnlHandle_t handle_for(const Buffers& buffers) {
  require(cnnlSetQueue(shared_handle(), static_cast<cnrtQueue_t>(buffers.stream)));
  return shared_handle();
}

class CnnlSoftmax final : public Implementation {
 public:
  // Its modes are for three dimensions, and the vendor takes the low one for a last axis.
  explicit CnnlSoftmax(const Problem& problem) {
    const auto [outer, dim, inner] = problem.axis_view();
    mode_ = inner == 1 ? CNNL_SOFTMAX_MODE_LOW_DIMENSION : CNNL_SOFTMAX_MODE_MEDIUM_DIMENSION;
    tensor_ = describe(problem.dtype, inner == 1 ? Shape{1, outer, dim} : Shape{outer, dim, inner});
  }

  void launch(const Buffers& buffers) override {
    require(cnnlSoftmaxForward(handle_for(buffers), CNNL_SOFTMAX_ACCURATE, mode_, nullptr,
                               tensor_.get(), buffers.tensors[0], nullptr, tensor_.get(),
                               buffers.tensors[1]));
  }

 private:
  cnnlSoftmaxMode_t mode_;
  Descriptor tensor_;
};

class CnnlLayerNorm final : public Implementation {
 public:
  explicit CnnlLayerNorm(const Problem& problem)
      : problem_(as_row_norm(problem)),
        bind_(row_norm_binding(problem)),
        data_(describe(problem_.dtype, {problem_.rows, problem_.cols})),
        statistics_(describe(Dtype::f32, {problem_.rows})) {
    const RowNormTensors present = bind_.placeholders();
    if ((present.gamma == nullptr) != (present.beta == nullptr))
      throw std::runtime_error("CNNL takes both gamma and beta, or neither");
    if (present.gamma != nullptr) parameters_ = describe(problem_.parameter_dtype, {problem_.cols});
    require(cnnlGetLayerNormOpWorkspaceSize(shared_handle(), 1, data_.get(), &workspace_bytes_));
  }

  [[nodiscard]] std::size_t workspace_bytes() const override { return workspace_bytes_; }

  void launch(const Buffers& buffers) override {
    const RowNormTensors t = bind_(buffers.tensors);
    require(cnnlLayerNormForward(handle_for(buffers), data_.get(), t.x, 1, parameters_.get(),
                                 t.gamma, t.beta, problem_.eps, buffers.workspace, workspace_bytes_,
                                 data_.get(), t.y, statistics_.get(), t.mean, t.rstd));
  }

 private:
  RowNormProblem problem_;
  Binding<RowNormTensors> bind_;
  Descriptor data_;
  Descriptor statistics_;
  Descriptor parameters_;
  std::size_t workspace_bytes_ = 0;
};

const Registration<Provider> softmax(
    {"cnnl", kBackend, {"softmax"}, make_implementation<CnnlSoftmax>});
const Registration<Provider> layer_norm(
    {"cnnl", kBackend, {"layer_norm"}, make_implementation<CnnlLayerNorm>});

}  // namespace
}  // namespace opbench::mlu::OPBENCH_MLU
