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

__device__ long long nanoseconds() {
  long long now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

// Waits for a share of the time since it last ran. The first gap of a batch includes all that came
// before the batch, so the shorter of the last two gaps is used.
__global__ void delay_kernel(double share) {
  static long long last_end = 0;
  static long long last_gap = 0;
  const long long start = nanoseconds();
  const long long gap = start - last_end;
  const auto delay = static_cast<long long>(share * static_cast<double>(min(gap, last_gap)));
  last_gap = min(gap, 2 * last_gap + 100'000);
  long long now = start;
  while (now - start < delay) now = nanoseconds();
  last_end = now;
}

class Slowed final : public Implementation {
 public:
  explicit Slowed(const Problem& problem) : builtin_(implement("builtin", "cuda", problem)) {}
  [[nodiscard]] std::size_t workspace_bytes() const override { return builtin_->workspace_bytes(); }

  void launch(const Buffers& buffers) override {
    builtin_->launch(buffers);
    delay_kernel<<<1, 1, 0, static_cast<cudaStream_t>(buffers.stream)>>>(planted_slowdown());
  }

 private:
  std::unique_ptr<Implementation> builtin_;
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
  plant("idle-when-timed", "cuda", [](const AxisView& view, const Buffers& buffers, int calls) {
    if (calls < 2) run(call_for(Fault::none, view, buffers), buffers.stream);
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
