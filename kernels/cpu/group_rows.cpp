#include "kernels/cpu/group_rows.hpp"

#include "kernels/cpu/parallel.hpp"
#include "kernels/cpu/targets.hpp"

// Highway includes this file again for each target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/group_rows.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/cpu/gradient_rows-inl.hpp"
#include "kernels/cpu/norm_tile-inl.hpp"
#include "kernels/cpu/row_sums-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {
namespace {

static_assert(GroupRowTasks::kUsualTable <= kLargestTile);

// The extra room also keeps tables from falling on the same cache sets.
template <int64_t Columns>
using Table = std::array<float, Columns + 80>;

class GroupRows {
 public:
  GroupRows(const ChannelProblem& problem, const ChannelTensors& tensors)
      : problem_(problem), tensors_(tensors), tasks_(problem.layout) {}

  void normalise() const {
    parallel_ranges(tasks_.count(), threads_, [&](Range tasks) HWY_ATTR {
      alignas(64) std::array<Table<GroupRowTasks::kUsualTable>, 2> tables;
      const RowNormProblem rows{.dtype = problem_.dtype,
                                .rows = problem_.layout.slices(),
                                .cols = tasks_.cols,
                                .eps = problem_.eps};
      const RowNormTensors of_rows{.x = tensors_.x,
                                   .gamma = tables[0].data(),
                                   .beta = tables[1].data(),
                                   .y = tensors_.result,
                                   .mean = tensors_.mean,
                                   .rstd = tensors_.rstd};
      const NormJob job{rows, of_rows, NormOutputs(rows, of_rows)};
      NormTile tile(job);
      for (int64_t task = tasks.begin; task < tasks.end; ++task) {
        if (task == tasks.begin || tasks_.strips > 1) {
          lay_out(task, tensors_.gamma, 1, tables[0].data());
          lay_out(task, tensors_.beta, 0, tables[1].data());
          tile.use_own_parameters_for_each_row(tasks_.table_columns(task));
        }
        tasks_.for_each_lot(task, [&](Range slices) HWY_ATTR { tile.normalise(slices); });
      }
    });
  }

  void differentiate(float* of_shares) const {
    const int64_t channels = problem_.layout.channels;
    const RowGradientProblem rows{
        .dtype = problem_.dtype, .rows = problem_.layout.slices(), .cols = tasks_.cols};
    const RowGradientTensors of_rows{.dy = tensors_.dy,
                                     .x = tensors_.x,
                                     .mean = tensors_.mean,
                                     .rstd = tensors_.rstd,
                                     .dx = tensors_.result,
                                     .dbeta = tensors_.dbeta};
    parallel_ranges(tasks_.count(), threads_, [&](Range tasks) HWY_ATTR {
      alignas(64) std::array<Table<GroupRowTasks::kLargestGradientTable>, 3> tables;
      const GradientRows<TableColumns::own> work(
          rows, of_rows, {tables[0].data(), tables[1].data(), tables[2].data()});
      for (int64_t task = tasks.begin; task < tasks.end; ++task) {
        if (task == tasks.begin || tasks_.strips > 1)
          lay_out(task, tensors_.gamma, 1, tables[0].data());
        work.clear_sums({0, tasks_.table_columns(task) + kLanes});
        tasks_.for_each_lot(task, [&](Range slices) HWY_ATTR { work.take_rows(slices); });
        for (const int which : {0, 1}) {
          sum_channels(task, tables[1 + which].data(),
                       of_shares + (2 * tasks_.share_of_task(task) + which) * channels);
        }
      }
    });
    for (const int which : {0, 1}) {
      sum_rows({of_shares + which * channels, tasks_.shares, channels, 2 * channels},
               which == 0 ? tensors_.dgamma : tensors_.dbeta);
    }
  }

 private:
  void lay_out(int64_t task, const void* parameter, float neutral, float* table) const {
    const Range channels = tasks_.channels_of(task);
    const int64_t width = channels.size() * problem_.layout.spatial;
    for (int64_t sample = 0; sample < tasks_.lot; ++sample) {
      spread_parameter(parameter, problem_.parameter_dtype, neutral, channels,
                       problem_.layout.spatial, table + sample * width);
    }
  }

  // It works in the table.
  void sum_channels(int64_t task, float* table, float* of_all_channels) const {
    const Range channels = tasks_.channels_of(task);
    const int64_t spatial = problem_.layout.spatial;
    const int64_t count = channels.size();
    const auto lanes_of = [&](int64_t i) OPBENCH_INLINED {
      return lane_sums(spatial, Buffered{table + i * spatial});
    };
    if (spatial > 1) combine_lanes<add>(tasks_.lot * count, lanes_of, table);
    sum_rows({table, tasks_.lot, count, count}, of_all_channels + channels.begin);
  }

  const ChannelProblem& problem_;
  const ChannelTensors& tensors_;
  GroupRowTasks tasks_;
  int threads_ = threads_for(problem_.layout.elements());
};

void run_all(const ChannelProblem& problem, const ChannelTensors& tensors, void* workspace) {
  const GroupRows rows(problem, tensors);
  problem.is_gradient() ? rows.differentiate(static_cast<float*>(workspace)) : rows.normalise();
}

}  // namespace
}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opbench::cpu {
namespace {

HWY_EXPORT(run_all);

}  // namespace

bool GroupRowTasks::suit(const ChannelProblem& problem) {
  const ChannelLayout& layout = problem.layout;
  const bool is_group_norm =
      problem.weighs_channels() || (problem.step == ChannelStep::norm && !layout.across_batch);
  if (!is_group_norm || !problem.training || (!layout.has_runs() && layout.spatial > 1))
    return false;
  if (layout.slice_length() > (problem.is_gradient() ? kLargestGradientTable : kUsualTable))
    return false;
  // What would otherwise be summed alone. Unless it is very short, the tables need samples to repay
  // them.
  const std::int64_t run = problem.is_gradient() ? layout.spatial : layout.slice_length();
  return layout.spatial < (layout.batch == 1 ? 64 : 128) || (layout.batch >= 8 && run < 384);
}

void run_group_rows(const ChannelProblem& problem, const ChannelTensors& tensors, void* workspace) {
  HWY_DYNAMIC_DISPATCH(run_all)(problem, tensors, workspace);
}

}  // namespace opbench::cpu
#endif
