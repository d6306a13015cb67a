#include "kernels/cpu/channels.hpp"

#include <utility>

#include "kernels/channel_operators.hpp"
#include "kernels/cpu/bound_kernel.hpp"
#include "kernels/cpu/channel_tasks.hpp"
#include "kernels/cpu/group_rows.hpp"
#include "kernels/cpu/targets.hpp"

// Highway includes this file again for each target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/channels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/cpu/channel_columns-inl.hpp"
#include "kernels/cpu/channel_runs-inl.hpp"
#include "kernels/cpu/row_sums-inl.hpp"
#include "kernels/cpu/softmax_gradient-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {
namespace {

// No step may be inlined twice: its copies could round differently, and the threads choose which
// runs.
template <class Steps, class Walk>
class ChannelJob {
 public:
  ChannelJob(const Steps& steps, const ChannelTasks& tasks, void* workspace)
      : steps_(steps), tasks_(tasks), sums_(static_cast<ChannelSums*>(workspace)) {
    if (steps.problem.weighs_channels())
      gradients_ = reinterpret_cast<float*>(sums_ + tasks.sums());
  }

  void run() const {
    const int64_t wholes = tasks_.wholes();
    const int64_t parts = tasks_.parts;
    if (parts == 1) {
      for_each(wholes, [&](Walk& walk, int64_t whole) HWY_ATTR { take_whole(walk, whole); });
    } else if (steps_.problem.reduces() && (wholes % threads_ == 0 || wholes >= 8 * threads_)) {
      // With slices enough, a thread takes all their parts and maps them from its cache.
      for_each(wholes, [&](Walk& walk, int64_t whole) HWY_ATTR {
        for (int64_t part = 0; part < parts; ++part) reduce(walk, whole * parts + part);
        merge(whole, {0, tasks_.strip_groups});
        for (int64_t part = 0; part < parts; ++part) map(walk, whole * parts + part);
      });
    } else {
      if (steps_.problem.reduces()) reduce_and_merge_all();
      for_each(wholes * parts, [&](Walk& walk, int64_t task) HWY_ATTR { map(walk, task); });
    }
    if (gradients_ != nullptr) add_up_gradients();
  }

 private:
  template <class Visit>
  void for_each(int64_t count, const Visit& visit) const {
    parallel_ranges(count, threads_, [&](Range range) HWY_ATTR {
      Walk walk(steps_, tasks_);
      for (int64_t i = range.begin; i < range.end; ++i) visit(walk, i);
    });
  }

  [[nodiscard]] ChannelPiece piece_of(int64_t task) const {
    const int64_t whole = task / tasks_.parts;
    const int64_t part = task % tasks_.parts;
    const int64_t row = whole / tasks_.strips * tasks_.parts + part;
    return {tasks_.samples_of(whole).begin,
            tasks_.channels_of(whole),
            share_of(tasks_.positions, tasks_.parts, part),
            part == 0,
            nullptr,
            gradients_ == nullptr ? nullptr : gradients_ + 2 * row * tasks_.layout.channels};
  }

  void clear_gradients(const ChannelPiece& piece) const {
    if (gradients_ == nullptr) return;
    for (float* row : {piece.gradients, piece.gradients + tasks_.layout.channels})
      std::fill(row + piece.channels.begin, row + piece.channels.end, 0.0F);
  }

  void take_whole(Walk& walk, int64_t whole) const {
    ChannelPiece piece = piece_of(whole);
    clear_gradients(piece);
    // It is as large as a table, and is written before it is read.
    alignas(ChannelSums) std::array<std::byte, kChannelTile * sizeof(ChannelSums)> room;
    piece.sums = reinterpret_cast<ChannelSums*>(room.data());
    const Range strip = piece.channels;
    for (const int64_t end = tasks_.samples_of(whole).end; piece.sample < end; ++piece.sample) {
      for (int64_t first = strip.begin; first < strip.end; first = piece.channels.end) {
        piece.channels = {first, std::min(first + walk.channels_at_once(), strip.end)};
        if (steps_.problem.reduces()) walk.reduce(piece);
        walk.map(piece);
      }
    }
    walk.flush();
  }

  void reduce(Walk& walk, int64_t task) const {
    ChannelPiece piece = piece_of(task);
    clear_gradients(piece);
    piece.sums = sums_ + task * tasks_.strip_groups;
    walk.reduce(piece);
    walk.flush();
  }

  // Into the first part's sums.
  HWY_NOINLINE void merge(int64_t whole, Range slices) const {
    const Range channels = tasks_.channels_of(whole);
    slices.end = std::min(slices.end, channels.size() / tasks_.layout.group);
    ChannelSums* sums = sums_ + whole * tasks_.parts * tasks_.strip_groups;
    for (int64_t part = 1; part < tasks_.parts; ++part) {
      for (int64_t i = slices.begin; i < slices.end; ++i)
        join<Steps>(sums[i], sums[part * tasks_.strip_groups + i]);
    }
  }

  void reduce_and_merge_all() const {
    for_each(tasks_.wholes() * tasks_.parts,
             [&](Walk& walk, int64_t task) HWY_ATTR { reduce(walk, task); });
    parallel_ranges(tasks_.strip_groups, threads_for(16 * tasks_.sums()),
                    [&](Range slices) HWY_ATTR {
                      for (int64_t whole = 0; whole < tasks_.wholes(); ++whole)
                        merge(whole, slices);
                    });
  }

  void map(Walk& walk, int64_t task) const {
    ChannelPiece piece = piece_of(task);
    if (steps_.problem.reduces())
      piece.sums = sums_ + (task - task % tasks_.parts) * tasks_.strip_groups;
    walk.map(piece);
  }

  void add_up_gradients() const {
    const int64_t channels = tasks_.layout.channels;
    sum_rows({gradients_, tasks_.shares * tasks_.parts, channels, 2 * channels},
             steps_.tensors.dgamma);
    sum_rows({gradients_ + channels, tasks_.shares * tasks_.parts, channels, 2 * channels},
             steps_.tensors.dbeta);
  }

  const Steps& steps_;
  const ChannelTasks& tasks_;
  int threads_ = threads_for(tasks_.layout.elements());
  ChannelSums* sums_;
  float* gradients_ = nullptr;
};

template <class Steps>
void run_steps(const Steps& steps, void* workspace) {
  const ChannelTasks tasks(steps.problem);
  if (tasks.in_runs) return ChannelJob<Steps, ChannelRuns<Steps>>(steps, tasks, workspace).run();
  ChannelJob<Steps, ChannelColumns<Steps>>(steps, tasks, workspace).run();
}

void run_norm(const NormalisingSteps<Scalars>& steps, void* workspace) {
  if (!goes_in_order(steps.problem)) return run_steps(steps, workspace);
  const int64_t elements = steps.problem.layout.elements();
  parallel_ranges(
      ceil_div(elements, kChannelTile), threads_for(elements), [&](Range tiles) HWY_ATTR {
        map_in_order(steps,
                     {tiles.begin * kChannelTile, std::min(tiles.end * kChannelTile, elements)});
      });
}

void run_all(const ChannelProblem& problem, const ChannelTensors& tensors, void* workspace) {
  if (!problem.is_gradient()) return run_norm({{problem, tensors}}, workspace);
  const GradientSteps<Scalars> steps{{problem, tensors}};
  if (!goes_in_lots(problem)) return run_steps(steps, workspace);
  parallel_ranges(problem.layout.batch, threads_for(problem.layout.elements()),
                  [&](Range samples) HWY_ATTR { SoftmaxLots(steps).run(samples); });
}

}  // namespace
}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opbench::cpu {
namespace {

HWY_EXPORT(run_all);

using BuiltinChannels =
    BoundKernel<as_channel_problem, channel_binding, run_channels, channel_workspace_bytes>;

const Registration<Provider> channels({"builtin", "cpu", names_in(channel_operators()),
                                       make_implementation<BuiltinChannels>});

}  // namespace

std::size_t channel_workspace_bytes(const ChannelProblem& problem) {
  if (problem.layout.elements() == 0 || !problem.reduces() || goes_in_lots(problem)) return 0;
  if (GroupRowTasks::suit(problem))
    return problem.is_gradient() ? GroupRowTasks(problem.layout).gradient_bytes() : 0;
  const ChannelTasks tasks(problem);
  return tasks.sums() * sizeof(ChannelSums) +
         (problem.weighs_channels() ? tasks.gradients() * sizeof(float) : 0);
}

void run_channels(const ChannelProblem& problem, const ChannelTensors& tensors, void* workspace) {
  if (problem.layout.elements() > 0) {
    if (GroupRowTasks::suit(problem)) return run_group_rows(problem, tensors, workspace);
    return HWY_DYNAMIC_DISPATCH(run_all)(problem, tensors, workspace);
  }
  for (float* zeros : problem.results_of_nothing(tensors)) {
    if (zeros != nullptr) std::fill_n(zeros, problem.layout.channels, 0);
  }
}

}  // namespace opbench::cpu
#endif
