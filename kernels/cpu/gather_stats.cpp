#include "kernels/channel_operators.hpp"
#include "kernels/cpu/bound_kernel.hpp"
#include "kernels/cpu/channels.hpp"
#include "kernels/cpu/targets.hpp"

// Highway includes this file again for each target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/gather_stats.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/cpu/channel_map-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kGatherStrip = 256;

// All channels have the same counts. With those kept apart, the compiler vectorises the joining.
HWY_FLATTEN void gather_strip(const GatherProblem problem, const GatherTensors tensors,
                              int64_t first) {
  const int64_t width = std::min(kGatherStrip, problem.channels - first);
  double count = 0;
  std::array<double, kGatherStrip> means{};
  std::array<double, kGatherStrip> squares{};
  for (int64_t shard = 0; shard < problem.shards; ++shard) {
    for (int64_t i = 0; i < width; ++i) {
      RunningMoments<double> all{count, means[i], squares[i]};
      all.join(shard_moments<double>(problem, tensors, shard, first + i));
      means[i] = all.mean;
      squares[i] = all.squares;
    }
    count += tensors.counts[shard];
  }
  for (int64_t i = 0; i < width; ++i) {
    conclude_gathering<Scalars>(
        problem, tensors, first + i,
        {static_cast<float>(count), static_cast<float>(means[i]), static_cast<float>(squares[i])});
  }
}

void gather_all(const GatherProblem& problem, const GatherTensors& tensors) {
  const int threads = threads_for(problem.shards * problem.channels);
  parallel_ranges(ceil_div(problem.channels, kGatherStrip), threads, [&](Range strips) HWY_ATTR {
    for (int64_t strip = strips.begin; strip < strips.end; ++strip)
      gather_strip(problem, tensors, strip * kGatherStrip);
  });
}

}  // namespace
}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opbench::cpu {
namespace {

HWY_EXPORT(gather_all);

auto gather_binding(const Problem& /*problem*/) { return gather_tensors; }
using BuiltinGather = BoundKernel<as_gather, gather_binding, gather_statistics>;

const Registration<Provider> gather(
    {"builtin", "cpu", {kGatherOperator}, make_implementation<BuiltinGather>});

}  // namespace

void gather_statistics(const GatherProblem& problem, const GatherTensors& tensors) {
  HWY_DYNAMIC_DISPATCH(gather_all)(problem, tensors);
}

}  // namespace opbench::cpu
#endif
