#include "kernels/cuda/attention/attention.hpp"

#include "kernels/attention_operator.hpp"
#include "kernels/cuda/attention/direct.cuh"
#include "kernels/cuda/attention/hopper/start.cuh"
#include "kernels/cuda/bound_kernel.hpp"
#include "kernels/cuda/start_kernel.cuh"

namespace opbench::cuda {
namespace {

constexpr int kMergeThreads = 256;

// Joins what the splits of the keys left in the workspace.
template <class T>
__global__ void __launch_bounds__(kMergeThreads)
    merge_splits_kernel(const __grid_constant__ AttentionArguments arguments, const Divisor quads,
                        const Divisor rows, const int lanes) {
  const int each = kMergeThreads / lanes;
  const int first = blockIdx.x * each;
  const int splits = arguments.schedule.splits;
  wait_for_previous_kernel();
  merge_columns<PartialResult>(
      min(each, static_cast<int>(arguments.problem.heads()) * rows.value * quads.value - first),
      splits, lanes,
      [&](int split, int index) {
        const auto [row, quad] = quads.divide(first + index);
        return PartialResult::read(
            arguments.partial_results +
                (std::int64_t{row} * splits + split) * arguments.partial_pitch,
            arguments.partial_pitch, 4 * quad);
      },
      [&](int index, const PartialResult& all) {
        const auto place = quads.divide(first + index);
        const auto [head, row] = rows.divide(place.quotient);
        RowWriter<T>(arguments, head, row, 4 * place.remainder, all.row, RowWriter<T>::kToY)
            .template put<1>([&](int) { return all.values; });
      });
}

void merge_splits(const AttentionArguments& arguments, cudaStream_t stream) {
  const int quads = ceil_div(arguments.v_dim, 4);
  const std::int64_t count = arguments.problem.heads() * arguments.rows * quads;
  const int lanes = lanes_for_columns(count, ceil_div(arguments.schedule.splits, 4),
                                      current_device_limits().multiprocessors * 1024);
  const Plan grid{.threads = kMergeThreads, .groups = ceil_div(count * lanes, kMergeThreads)};
  with_element_type(arguments.problem.dtype, [&]<class T>(T) {
    start_kernel(grid, stream, merge_splits_kernel<T>, arguments, Divisor(quads),
                 Divisor(arguments.rows), lanes);
  });
}

AttentionWorkload workload(const AttentionProblem& problem, const AttentionTensors& tensors) {
  return {problem, is_vector_aligned(tensors.q) && is_vector_aligned(tensors.k) &&
                       is_vector_aligned(tensors.v) && is_vector_aligned(tensors.y)};
}

void start_direct(const AttentionArguments& arguments, const AttentionPlan& plan,
                  cudaStream_t stream) {
  const int warps = plan.row_warps() * plan.key_warps;
  const Plan grid{
      .threads = warps * kWarp,
      .groups = plan.schedule.blocks,
      .shared_bytes = warps * kWarpRows * kDirectPitch * static_cast<int>(sizeof(float))};
  const bool has_vectors = workload(arguments.problem, arguments.tensors).has_whole_vectors();
  with_element_type(arguments.problem.dtype, [&]<class T>(T) {
    constexpr int kNarrow = 8 * kVectorElements<T>;
    auto kernel = direct_attention_kernel<T, false, kWarpColumns>;
    if (has_vectors)
      kernel = plan.schedule.columns == kNarrow ? direct_attention_kernel<T, true, kNarrow>
                                                : direct_attention_kernel<T, true, kWarpColumns>;
    start_kernel(grid, stream, kernel, arguments);
  });
}

const Registration<Provider> registration(
    {"builtin",
     "cuda",
     {kAttentionOperator},
     make_implementation<BoundKernel<Attention, as_attention, attention_binding>>});

}  // namespace

Attention::Attention(const AttentionProblem& problem) : problem_(problem) {
  if (problem.is_empty()) return;
  for (const bool aligned : {false, true})
    plans_[aligned ? 1 : 0] = best_plan({problem, aligned}, current_device_limits());
}

std::size_t Attention::workspace_bytes() const {
  return std::max(AttentionWorkspace(problem_, plans_[0]).bytes,
                  AttentionWorkspace(problem_, plans_[1]).bytes);
}

void Attention::operator()(const AttentionTensors& tensors, void* workspace,
                           cudaStream_t stream) const {
  if (problem_.is_empty()) return;
  attention_with_plan(problem_, plans_[workload(problem_, tensors).aligned ? 1 : 0], tensors,
                      workspace, stream);
}

void attention_with_plan(const AttentionProblem& problem, const AttentionPlan& plan,
                         const AttentionTensors& tensors, void* workspace, cudaStream_t stream) {
  AttentionArguments arguments(problem, tensors, plan, workspace);
  const int* is_too_wide = nullptr;
  if (plan.is_direct()) {
    start_direct(arguments, plan, stream);
  } else if constexpr (kBuiltForHopper) {
    is_too_wide = start_hopper(arguments, plan, workspace, stream);
  }
  if (plan.schedule.splits > 1) merge_splits(arguments, stream);
  if (is_too_wide == nullptr) return;
  // Values that span more than f16 parts can hold are done again, in parts that have f32's range.
  const AttentionPlan plain = plain_plan(problem);
  AttentionArguments again(problem, tensors, plain, workspace);
  again.only_if = is_too_wide;
  start_direct(again, plain, stream);
}

}  // namespace opbench::cuda
