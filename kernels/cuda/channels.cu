#include "kernels/cuda/channels.hpp"

#include "kernels/channel_operators.hpp"
#include "kernels/cuda/bound_kernel.hpp"
#include "kernels/cuda/channel_runs.cuh"
#include "kernels/cuda/channel_samples.cuh"
#include "kernels/cuda/channel_strips.cuh"
#include "kernels/cuda/short_axis.cuh"
#include "kernels/cuda/start_kernel.cuh"

namespace opbench::cuda {
namespace {

bool are_aligned(const ChannelTensors& tensors) {
  return is_vector_aligned(tensors.x) && is_vector_aligned(tensors.dy) &&
         is_vector_aligned(tensors.result);
}

template <class Op>
void start(const Op& op, const ChannelWork& work, const ChannelPlan& plan, void* workspace,
           cudaStream_t stream) {
  constexpr int kVector = channel_vector(sizeof(typename Op::Element));
  if (plan.in_runs) {
    auto kernel = work.has_even_runs(kVector) ? runs_kernel<Op, kVector, true>
                                              : runs_kernel<Op, kVector, false>;
    if constexpr (sizeof(typename Op::Element) == 2) {
      if (plan.width < kVector) kernel = runs_kernel<Op, kVector / 2, true>;
    }
    return start_kernel(plan, stream, kernel, op, RunGeometry(work, plan, workspace));
  }
  const auto kernel = plan.width == 1 ? strips_kernel<Op, 1> : strips_kernel<Op, kVector>;
  StripGeometry geometry(work, plan, workspace);
  if (!plan.is_split) return start_kernel(plan, stream, kernel, op, geometry);
  for (const Passes passes : {Passes::reduce, Passes::merge, Passes::map}) {
    geometry.passes = passes;
    if (passes != Passes::merge || plan.merges_once)
      start_kernel(plan, stream, kernel, op, geometry);
  }
}

template <class Op>
void start(const Op& op, const ChannelWork& work, const ShortAxisPlan& plan, void* /*workspace*/,
           cudaStream_t stream) {
  if constexpr (Op::kIsGradient) {
    const auto start_with = [&]<int Width>(std::integral_constant<int, Width>) {
      with_power_of_two<longest_short_axis(Width)>(plan.length, [&](auto length) {
        start_kernel(plan, stream, short_axis_kernel<Op, Width, decltype(length)::value>, op,
                     Divisor(static_cast<int>(work.layout.channels / Width)),
                     static_cast<int>(work.layout.slices() / Width));
      });
    };
    if (plan.width == 1) return start_with(std::integral_constant<int, 1>());
    start_with(std::integral_constant<int, channel_vector(sizeof(typename Op::Element))>());
  }
}

template <class Op>
void start(const Op& op, const ChannelWork& work, const SamplePlan& plan, void* /*workspace*/,
           cudaStream_t stream) {
  if constexpr (!std::is_integral_v<typename Op::Element>)
    start_kernel(plan, stream, samples_kernel<Op>, op, SampleGeometry(work.layout, plan));
}

template <class AnyPlan>
std::size_t sum_bytes(const ChannelWork& work, const AnyPlan& plan) {
  return ParameterSums::workspace_bytes(plan.parameter_parts(work), work.layout.channels);
}

template <class AnyPlan>
void run(const ChannelProblem& problem, const AnyPlan& plan, const ChannelTensors& tensors,
         void* workspace, cudaStream_t stream) {
  const ChannelWork work(problem, are_aligned(tensors));
  const ParameterSums sums(plan.parameter_parts(work), problem.layout.channels, tensors.dgamma,
                           tensors.dbeta, workspace);
  workspace = static_cast<char*>(workspace) + sum_bytes(work, plan);
  Prefetches prefetches;
  for (const void* parameter : {tensors.gamma, tensors.beta})
    prefetches.add({parameter, problem.parameter_dtype}, problem.layout.channels);
  for (const void* running : {tensors.running_mean, tensors.running_var})
    prefetches.add({running, problem.running_dtype}, problem.layout.channels);
  for (const float* saved : {tensors.mean, tensors.rstd})
    prefetches.add({problem.is_gradient() ? saved : nullptr}, problem.layout.slices());
  const auto normalise = [&]<class T>(T) {
    start(ChannelOp<T, NormalisingSteps>{{{problem, tensors}}, sums, prefetches, work.reduces},
          work, plan, workspace, stream);
  };
  if (problem.dtype == Dtype::i8) return normalise(std::int8_t{});
  if (problem.dtype == Dtype::u8) return normalise(std::uint8_t{});
  if (problem.dtype == Dtype::i32) return normalise(std::int32_t{});
  if (!problem.is_gradient()) return with_element_type(problem.dtype, normalise);
  with_element_type(problem.dtype, [&]<class T>(T) {
    start(ChannelOp<T, GradientSteps>{{{problem, tensors}}, sums, prefetches, true}, work, plan,
          workspace, stream);
  });
  if (work.sums_parameters) sums.finish(stream);
}

const Registration<Provider> registration(
    {"builtin", "cuda", names_in(channel_operators()),
     make_implementation<BoundKernel<Channels, as_channel_problem, channel_binding>>});

}  // namespace

Channels::Channels(const ChannelProblem& problem) : problem_(problem) {
  if (problem.layout.elements() == 0) return;
  for (const bool aligned : {false, true})
    plans_[aligned ? 1 : 0] = best_plan(ChannelWork(problem, aligned), current_device_limits());
  sample_plan_ = sample_plan(ChannelWork(problem, true), current_device_limits());
}

std::size_t channel_workspace_bytes(const ChannelWork& work, const ChannelPlan& plan) {
  return plan.exchange_bytes(work) + sum_bytes(work, plan);
}

std::size_t Channels::workspace_bytes() const {
  const ChannelWork work(problem_, true);
  return std::max(
      channel_workspace_bytes(work, plans_[0]),
      sample_plan_ ? sum_bytes(work, *sample_plan_) : channel_workspace_bytes(work, plans_[1]));
}

void Channels::operator()(const ChannelTensors& tensors, void* workspace,
                          cudaStream_t stream) const {
  if (problem_.layout.elements() == 0) {
    const auto [first, second] = problem_.results_of_nothing(tensors);
    return ParameterSums(0, problem_.layout.channels, first, second, nullptr).finish(stream);
  }
  if (const auto plan = short_axis_plan(ChannelWork(problem_, are_aligned(tensors))))
    return run(problem_, *plan, tensors, workspace, stream);
  if (sample_plan_ && are_aligned(tensors))
    return run(problem_, *sample_plan_, tensors, workspace, stream);
  run(problem_, plans_[are_aligned(tensors) ? 1 : 0], tensors, workspace, stream);
}

void channels_with_plan(const ChannelProblem& problem, const ChannelPlan& plan,
                        const ChannelTensors& tensors, void* workspace, cudaStream_t stream) {
  run(problem, plan, tensors, workspace, stream);
}

}  // namespace opbench::cuda
