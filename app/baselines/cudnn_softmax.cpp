#include <cudnn.h>

#include <limits>

#include "app/system/shared_library.hpp"
#include "kernels/implementation.hpp"
#include "kernels/softmax.hpp"
#include "reference/usage_error.hpp"

namespace opbench {
namespace {

const SharedLibrary& cudnn_library() try {
  static const SharedLibrary cudnn(fmt::format("libcudnn.so.{}", CUDNN_MAJOR).c_str());
  return cudnn;
} catch (const std::runtime_error& error) {
  fail<std::runtime_error>("cuDNN is not installed ({})", error.what());
}

#define OPBENCH_CUDNN(function) OPBENCH_FIND(cudnn_library(), function)

void check(cudnnStatus_t status) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  throw std::runtime_error(OPBENCH_CUDNN(cudnnGetErrorString)(status));
}

cudnnHandle_t handle() {
  static auto* const shared = [] {
    cudnnHandle_t created = nullptr;
    check(OPBENCH_CUDNN(cudnnCreate)(&created));
    return created;
  }();
  return shared;
}

cudnnDataType_t data_type(Dtype dtype) {
  if (dtype == Dtype::f32) return CUDNN_DATA_FLOAT;
  return dtype == Dtype::f16 ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16;
}

class CudnnSoftmax final : public Implementation {
 public:
  explicit CudnnSoftmax(const Problem& problem) : problem_(as_softmax(problem)) {
    const AxisView& view = problem_.view;
    if (view.elements() > std::numeric_limits<int>::max()) {
      throw std::runtime_error("cuDNN takes fewer than 2^31 elements");
    }
    if (view.elements() == 0) return;
    cudnnTensorDescriptor_t created = nullptr;
    check(OPBENCH_CUDNN(cudnnCreateTensorDescriptor)(&created));
    tensor_ = {created, OPBENCH_CUDNN(cudnnDestroyTensorDescriptor)};
    check(OPBENCH_CUDNN(cudnnSetTensor4dDescriptor)(
        created, CUDNN_TENSOR_NCHW, data_type(problem_.dtype), static_cast<int>(view.outer),
        static_cast<int>(view.dim), static_cast<int>(view.inner), 1));
  }

  [[nodiscard]] Library library() const override {
    const std::size_t version = OPBENCH_CUDNN(cudnnGetVersion)();
    return {"cudnn", fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100)};
  }

  void launch(const Buffers& buffers) override {
    if (!tensor_) return;
    const float one = 1;
    const float zero = 0;
    check(set_stream_(handle_, static_cast<cudaStream_t>(buffers.stream)));
    check(forward_(
        handle_, problem_.kind == SoftmaxKind::softmax ? CUDNN_SOFTMAX_ACCURATE : CUDNN_SOFTMAX_LOG,
        problem_.view.inner == 1 ? CUDNN_SOFTMAX_MODE_INSTANCE : CUDNN_SOFTMAX_MODE_CHANNEL, &one,
        tensor_.get(), buffers.tensors[0], &zero, tensor_.get(), buffers.tensors[1]));
  }

 private:
  SoftmaxProblem problem_;
  cudnnHandle_t handle_ = handle();
  decltype(&cudnnSetStream) set_stream_ = OPBENCH_CUDNN(cudnnSetStream);
  decltype(&cudnnSoftmaxForward) forward_ = OPBENCH_CUDNN(cudnnSoftmaxForward);
  std::shared_ptr<cudnnTensorStruct> tensor_;
};

const Registration<Provider> registration(
    {"cudnn", "cuda", {"softmax", "log_softmax"}, make_implementation<CudnnSoftmax>});

}  // namespace
}  // namespace opbench
