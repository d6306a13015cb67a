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
