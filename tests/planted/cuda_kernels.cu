#include "app/backends/cuda/timers.hpp"
#include "tests/planted/sequential_softmax.hpp"

namespace opbench::planted {
namespace {

constexpr int kThreads = 128;

__global__ void softmax_kernel(Call call, std::int64_t slices) {
  const std::int64_t slice = std::int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (slice < slices) softmax_slice(call, slice);
}

void run(const Call& call, void* stream, int threads = kThreads) {
  const std::int64_t slices = call.view.slices();
  softmax_kernel<<<ceil_div(slices, kThreads), threads, 0, static_cast<cudaStream_t>(stream)>>>(
      call, slices);
}

__global__ void spin_kernel(long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
}

// A launch costs more than 5% of a short kernel, so the delay is saved up and paid every few calls.
class Slowed final : public Implementation {
 public:
  explicit Slowed(const Problem& problem) : builtin_(implement("builtin", "cuda", problem)) {}
  [[nodiscard]] std::size_t workspace_bytes() const override { return builtin_->workspace_bytes(); }

  void launch(const Buffers& buffers) override {
    constexpr double kLaunchUs = 1.3;  // these two are an H100's
    constexpr double kCyclesPerUs = 1980;
    if (own_us_ == 0) own_us_ = measure(buffers);
    builtin_->launch(buffers);
    owed_us_ += slowdown_ * own_us_;
    if (owed_us_ < 3 * kLaunchUs) return;
    spin_kernel<<<1, 1, 0, static_cast<cudaStream_t>(buffers.stream)>>>(
        std::llround((std::exchange(owed_us_, 0) - kLaunchUs) * kCyclesPerUs));
  }

 private:
  double measure(const Buffers& buffers) {
    constexpr int kCalls = 16;
    const Batch batch{[] {},
                      [&] {
                        for (int i = 0; i < kCalls; ++i) builtin_->launch(buffers);
                      }};
    return cuda::graph_timer(batch, static_cast<cudaStream_t>(buffers.stream))() / kCalls;
  }

  std::unique_ptr<Implementation> builtin_;
  double slowdown_ = planted_slowdown();
  double own_us_ = 0;
  double owed_us_ = 0;
};

const Registration<Provider> slowed(
    {"slowed", "cuda", {"softmax", "log_softmax"}, make_implementation<Slowed>});

const bool planted = [] {
  for (const auto& entry : kFaults) {
    plant(entry.first, "cuda",
          [fault = entry.second](const AxisView& view, const Buffers& buffers, int) {
            run(call_for(fault, view, buffers), buffers.stream);
          });
  }
  plant("first-call-only", "cuda", [](const AxisView& view, const Buffers& buffers, int calls) {
    if (calls == 0) run(call_for(Fault::none, view, buffers), buffers.stream);
  });
  plant("default-stream", "cuda", [](const AxisView& view, const Buffers& buffers, int) {
    run(call_for(Fault::none, view, buffers), nullptr);
  });
  plant("synchronising", "cuda", [](const AxisView& view, const Buffers& buffers, int) {
    run(call_for(Fault::none, view, buffers), buffers.stream);
    cudaDeviceSynchronize();
  });
  plant("failed-launch", "cuda", [](const AxisView& view, const Buffers& buffers, int) {
    run(call_for(Fault::none, view, buffers), buffers.stream, 2048);
  });
  plant("crash", "cuda", [](const AxisView& view, const Buffers& buffers, int) {
    Call call = call_for(Fault::none, view, buffers);
    if (view.dim == kFatalWidth) call.y = nullptr;
    run(call, buffers.stream);
  });
  return true;
}();

}  // namespace
}  // namespace opbench::planted
