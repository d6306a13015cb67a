#include "app/backends/cuda/timers.hpp"

#include <memory>

#include "app/system/process.hpp"
#include "kernels/cuda/check.hpp"

namespace opbench::cuda {
namespace {

class Stopwatch {
 public:
  void queue(const Batch& batch, cudaStream_t stream, unsigned flags) const {
    batch.prepare();
    check(cudaEventRecordWithFlags(start_.get(), stream, flags), "recording an event");
    batch.work();
    if (flags == cudaEventRecordDefault) check(cudaDeviceSynchronize(), "in a timed run");
    check(cudaEventRecordWithFlags(stop_.get(), stream, flags), "recording an event");
    batch.finish();
  }

  [[nodiscard]] double wait() const {
    check(cudaDeviceSynchronize(), "in a timed run");
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start_.get(), stop_.get()), "reading the events");
    return 1000.0 * milliseconds;
  }

 private:
  static std::shared_ptr<CUevent_st> make_event() {
    cudaEvent_t event = nullptr;
    check(cudaEventCreate(&event), "creating an event");
    return {event, cudaEventDestroy};
  }

  std::shared_ptr<CUevent_st> start_ = make_event();
  std::shared_ptr<CUevent_st> stop_ = make_event();
};

}  // namespace

Timer graph_timer(const Batch& batch, cudaStream_t stream) {
  const Stopwatch watch;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "starting a capture");
  bool queued = true;
  try {
    const Silence silence;  // code that cannot be captured complains, and the user is not at fault
    watch.queue(batch, stream, cudaEventRecordExternal);
  } catch (const std::runtime_error&) {
    queued = false;  // a fault that is not the capture's will come again without it
  }
  cudaGraph_t captured = nullptr;
  const cudaError_t ended = cudaStreamEndCapture(stream, &captured);
  const std::shared_ptr<CUgraph_st> graph(captured, [](cudaGraph_t held) {
    if (held != nullptr) cudaGraphDestroy(held);
  });
  if (!queued || ended != cudaSuccess) {
    cudaGetLastError();
    throw NotCapturable();
  }

  cudaGraphExec_t instantiated = nullptr;
  check(cudaGraphInstantiateWithFlags(&instantiated, graph.get(), 0), "building a graph");
  const std::shared_ptr<CUgraphExec_st> runnable(instantiated, cudaGraphExecDestroy);
  check(cudaGraphUpload(runnable.get(), stream), "uploading a graph");
  return [watch, runnable, stream] {
    check(cudaGraphLaunch(runnable.get(), stream), "launching a graph");
    return watch.wait();
  };
}

Timer stream_timer(const Batch& batch, cudaStream_t stream) {
  return [watch = Stopwatch(), batch, stream] {
    watch.queue(batch, stream, cudaEventRecordDefault);
    return watch.wait();
  };
}

}  // namespace opbench::cuda
