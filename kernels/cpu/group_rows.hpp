#pragma once

// A group norm whose slices are contiguous is a layer norm of those slices, with a row of gamma and
// beta for each group. Where channels are short, that is much faster than taking them one by one.

#include <algorithm>
#include <bit>
#include <cstddef>

#include "kernels/channels.hpp"
#include "kernels/range.hpp"

namespace opbench::cpu {

// A task is a strip of groups in a share of the samples. It spreads its channels' parameters into
// tables with a value for each column, which serve a lot of samples at a time.
struct GroupRowTasks {
  static constexpr std::int64_t kUsualTable = 8192;  // columns
  static constexpr std::int64_t kLargestGradientTable = 40960;
  static constexpr std::int64_t kLeastLot = 1024;  // elements

  static bool suit(const ChannelProblem& problem);

  ChannelLayout layout;
  std::int64_t cols = layout.slice_length();
  std::int64_t wanted = std::clamp<std::int64_t>(layout.elements() / 12288, 1, 64);
  std::int64_t strips =
      std::min(layout.groups(),
               std::max(ceil_div(layout.groups(), std::max<std::int64_t>(kUsualTable / cols, 1)),
                        wanted / layout.batch));
  std::int64_t sample = layout.groups() * cols;
  std::int64_t lot = strips > 1 ? 1 : std::clamp<std::int64_t>(kLeastLot / sample, 1, layout.batch);
  std::int64_t lots = ceil_div(layout.batch, lot);
  // Filling and emptying the tables costs as much as a lot or two.
  std::int64_t shares = std::bit_floor(static_cast<unsigned>(std::min(
      {ceil_div(wanted, strips), lots, std::max(lots / 4, ceil_div(std::int64_t{4}, strips))})));

  explicit GroupRowTasks(const ChannelLayout& of) : layout(of) {}

  [[nodiscard]] std::int64_t count() const { return shares * strips; }
  [[nodiscard]] std::int64_t share_of_task(std::int64_t task) const { return task / strips; }
  [[nodiscard]] Range groups_of(std::int64_t task) const {
    return share_of(layout.groups(), strips, task % strips);
  }
  [[nodiscard]] Range channels_of(std::int64_t task) const {
    return {groups_of(task).begin * layout.group, groups_of(task).end * layout.group};
  }
  [[nodiscard]] std::int64_t table_columns(std::int64_t task) const {
    return lot * groups_of(task).size() * cols;
  }

  // Calls visit(slices) for each lot.
  template <class Visit>
  void for_each_lot(std::int64_t task, const Visit& visit) const {
    const Range groups = groups_of(task);
    const Range own = share_of(lots, shares, share_of_task(task));
    for (std::int64_t i = own.begin; i < own.end; ++i) {
      const std::int64_t last_sample = std::min((i + 1) * lot, layout.batch) - 1;
      visit(Range{i * lot * layout.groups() + groups.begin,
                  last_sample * layout.groups() + groups.end});
    }
  }

  // A gradient's workspace has each share's dgamma and dbeta.
  [[nodiscard]] std::size_t gradient_bytes() const {
    return shares * 2 * layout.channels * sizeof(float);
  }
};

void run_group_rows(const ChannelProblem& problem, const ChannelTensors& tensors, void* workspace);

}  // namespace opbench::cpu
