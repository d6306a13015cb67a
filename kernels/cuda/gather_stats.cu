#include "kernels/channel_operators.hpp"
#include "kernels/cuda/channel_elements.cuh"
#include "kernels/cuda/channels.hpp"
#include "kernels/cuda/merge_columns.cuh"
#include "kernels/cuda/start_kernel.cuh"
#include "kernels/implementation.hpp"

namespace opbench::cuda {
namespace {

constexpr int kThreads = 128;

__global__ void gather_kernel(const GatherProblem problem, const GatherTensors tensors,
                              const int lanes, const Prefetches prefetches) {
  const std::int64_t first = std::int64_t{blockIdx.x} * (kThreads / lanes);
  prefetch(prefetches);
  wait_for_previous_kernel();
  merge_columns<Moments>(
      static_cast<int>(min(problem.channels - first, std::int64_t{kThreads / lanes})),
      static_cast<int>(problem.shards), lanes,
      [&](int shard, int column) {
        const auto [count, mean, squares] =
            shard_moments<float>(problem, tensors, shard, first + column);
        return Moments(count, mean, squares);
      },
      [&](int column, const Moments& all) {
        conclude_gathering<Scalars<float>>(problem, tensors, first + column, all);
      });
}

class BuiltinGather final : public Implementation {
 public:
  explicit BuiltinGather(const Problem& problem) : problem_(as_gather(problem)) {}

  void launch(const Buffers& buffers) override {
    gather_statistics(problem_, gather_tensors(buffers.tensors),
                      static_cast<cudaStream_t>(buffers.stream));
  }

 private:
  GatherProblem problem_;
};

const Registration<Provider> registration(
    {"builtin", "cuda", {kGatherOperator}, make_implementation<BuiltinGather>});

}  // namespace

void gather_statistics(const GatherProblem& problem, const GatherTensors& tensors,
                       cudaStream_t stream) {
  if (problem.shards > 1 << 30) throw std::runtime_error("there may be at most 2^30 shards");
  // Lanes share a channel only where there are too few channels to fill the device.
  const int lanes = lanes_for_columns(problem.channels, ceil_div(problem.shards, 2),
                                      current_device_limits().multiprocessors * 1024);
  const Plan plan{.threads = kThreads, .groups = ceil_div(problem.channels, kThreads / lanes)};
  Prefetches prefetches;
  for (const float* of_shards : {tensors.shard_mean, tensors.shard_rstd})
    prefetches.add({of_shards}, problem.shards * problem.channels);
  prefetches.add({tensors.counts, Dtype::i32}, problem.shards);
  for (const float* running : {tensors.running_mean, tensors.running_var})
    prefetches.add({running}, problem.channels);
  start_kernel(plan, stream, gather_kernel, problem, tensors, lanes, prefetches);
}

}  // namespace opbench::cuda
