#include "kernels/cuda/softmax.hpp"

#include <algorithm>
#include <cfloat>
#include <numbers>

#include "kernels/cuda/launch.cuh"
#include "kernels/implementation.hpp"

namespace opbench::cuda {
namespace {

// Subtracting before scaling keeps huge inputs exact, which one fused multiply-add would not.
__device__ float exp_of_difference(float value, float max) {
  float result = 0;
  asm("ex2.approx.ftz.f32 %0, %1;"
      : "=f"(result)
      : "f"((value - max) * std::numbers::log2e_v<float>));
  return result;
}

// The maximum starts at the lowest finite value, so -inf - -inf never occurs. A slice of nothing
// but -inf ends with a sum of 0, which both epilogues turn into NaN.
struct alignas(8) MaxAndSum {
  float max = -FLT_MAX;
  float sum = 0;

  MaxAndSum() = default;
  __device__ MaxAndSum(float known_max, float known_sum) : max(known_max), sum(known_sum) {}

  template <std::size_t Count>
  __device__ explicit MaxAndSum(const ::cuda::std::array<float, Count>& values,
                                float at_least = -FLT_MAX)
      : max(at_least) {
#pragma unroll
    for (const float value : values) max = fmaxf(max, value);
    sum = exp_of_difference(values[0], max);
#pragma unroll
    for (std::size_t i = 1; i < Count; ++i) sum += exp_of_difference(values[i], max);
  }

  template <std::size_t Count>
  __device__ void absorb(const ::cuda::std::array<float, Count>& values) {
    const MaxAndSum added(values, max);
    *this = {added.max, sum_under(added.max) + added.sum};
  }

  template <std::size_t Count>
  __device__ void merge(const ::cuda::std::array<MaxAndSum, Count>& parts) {
    float new_max = max;
#pragma unroll
    for (const MaxAndSum& part : parts) new_max = fmaxf(new_max, part.max);
    *this = {new_max, sum_under(new_max)};
#pragma unroll
    for (const MaxAndSum& part : parts) sum += part.sum_under(new_max);
  }

  __device__ MaxAndSum across(const Lanes& lanes) const {
    const float new_max = lanes.max(max);
    return {new_max, lanes.sum(sum_under(new_max))};
  }

  __device__ float sum_under(float new_max) const { return sum * exp_of_difference(max, new_max); }
};

struct Probability {
  float max;
  float scale;

  Probability() = default;
  __device__ explicit Probability(const MaxAndSum& slice) : max(slice.max) {
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(scale) : "f"(slice.sum));
  }
  __device__ float operator()(float x) const { return exp_of_difference(x, max) * scale; }
};

struct LogProbability {
  float max;
  float log_sum;

  LogProbability() = default;
  __device__ explicit LogProbability(const MaxAndSum& slice) : max(slice.max) {
    asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(log_sum) : "f"(slice.sum));
    log_sum *= std::numbers::ln2_v<float>;
  }
  __device__ float operator()(float x) const { return (x - max) - log_sum; }
};

class BuiltinSoftmax final : public Implementation {
 public:
  explicit BuiltinSoftmax(const Problem& problem) : softmax_(as_softmax(problem)) {}

  [[nodiscard]] std::size_t workspace_bytes() const override { return softmax_.workspace_bytes(); }

  void launch(const Buffers& buffers) override {
    softmax_(buffers.tensors[0], buffers.tensors[1], buffers.workspace,
             static_cast<cudaStream_t>(buffers.stream));
  }

 private:
  Softmax softmax_;
};

const Registration<Provider> registration(
    {"builtin", "cuda", {"softmax", "log_softmax"}, make_implementation<BuiltinSoftmax>});

}  // namespace

Softmax::Softmax(const SoftmaxProblem& problem) : problem_(problem) {
  if (problem.view.elements() == 0) return;
  const DeviceLimits device = current_device_limits();
  for (const Alignment alignment : {Alignment::vector, Alignment::alike, Alignment::mixed}) {
    plans_[alignment] = best_plan({problem.view, size_of(problem.dtype), alignment}, device);
  }
}

std::size_t Softmax::workspace_bytes() const {
  std::size_t bytes = 0;
  for (const auto& [alignment, plan] : plans_) bytes = std::max(bytes, plan.workspace_bytes());
  return bytes;
}

void Softmax::operator()(const void* x, void* y, void* workspace, cudaStream_t stream) const {
  if (plans_.empty()) return;
  softmax_with_plan(problem_, plans_.at(alignment_of(x, y)), x, y, workspace, stream);
}

void softmax_with_plan(const SoftmaxProblem& problem, const Plan& plan, const void* x, void* y,
                       void* workspace, cudaStream_t stream) {
  const Launch launch{problem.view, plan, stream};
  with_element_type(problem.dtype, [&]<class T>(T) {
    const auto* in = static_cast<const T*>(x);
    auto* out = static_cast<T*>(y);
    if (problem.kind == SoftmaxKind::softmax) {
      launch(SliceOp<T, MaxAndSum, Probability>{in, out, workspace});
    } else {
      launch(SliceOp<T, MaxAndSum, LogProbability>{in, out, workspace});
    }
  });
}

}  // namespace opbench::cuda
