#include <algorithm>
#include <bit>
#include <numeric>
#include <set>
#include <stdexcept>

#include "kernels/cuda/candidates.hpp"
#include "kernels/cuda/channel_plan.hpp"

namespace opbench::cuda {
namespace {

using std::int64_t;

class Candidates {
 public:
  Candidates(const ChannelWork& work, const DeviceLimits& device) : work_(work), device_(device) {}

  std::vector<ChannelPlan> all() && {
    constexpr int64_t kShortRun = 256;
    constexpr int64_t kMostFoldedChannels = 1 << 20;
    const int vector = channel_vector(work_.element_bytes);
    layout_ = work_.layout;
    packs_ = step_packs(true, vector, work_.inputs);
    if (layout_.has_runs()) add_runs(vector);
    if (layout_.has_runs() && work_.element_bytes == 2 && work_.has_even_runs(vector / 2) &&
        !work_.has_even_runs(vector))
      add_runs(vector / 2);
    if (!layout_.has_runs() || (layout_.across_batch && layout_.spatial <= kShortRun)) {
      layout_ = work_.side_by_side(1);
      const int width = work_.aligned && layout_.channels % vector == 0 ? vector : 1;
      packs_ = step_packs(false, width, work_.inputs);
      add_strips(width);
    }
    fold_ = vector / static_cast<int>(std::gcd(work_.layout.channels, vector));
    // Positions that are left over would put the next sample out of line.
    const bool folds =
        layout_.positions() % fold_ == 0 || (layout_.samples() == 1 && layout_.positions() > fold_);
    if (work_.aligned && !work_.layout.has_runs() && fold_ > 1 && folds &&
        layout_.channels <= kMostFoldedChannels) {
      layout_ = work_.side_by_side(fold_);
      packs_ = step_packs(false, vector, work_.inputs);
      add_strips(vector);
    }
    return std::move(plans_);
  }

 private:
  void add_runs(int width) {
    // A run that starts inside a pack may touch one more.
    const int64_t run_packs =
        ceil_div(layout_.spatial + width - std::gcd(layout_.spatial, width), width);
    const int64_t runs = layout_.slice_length() / layout_.spatial;
    for (int across = 1; across <= kWarp; across *= 2) {
      if (across < std::min<int64_t>(4, run_packs / packs_) || across / 2 >= run_packs) continue;
      ChannelPlan plan{.in_runs = true,
                       .width = width,
                       .across = across,
                       .pieces = ceil_div(run_packs, across * packs_)};
      const int64_t units = runs * plan.pieces;
      if (units > kMaxBlocks / 2) continue;
      const auto most_lanes = static_cast<int>(
          std::min<uint64_t>(kMostRunThreads, std::bit_ceil<uint64_t>(units * across)));
      for (int lanes = std::max(across, std::min(most_lanes / 16, 128)); lanes <= most_lanes;
           lanes *= 2) {
        plan.down = lanes / across;
        plan.threads = std::max(lanes, 128);
        plan.slabs = plan.threads / lanes;
        plan.groups = ceil_div(layout_.slices(), plan.slabs);
        plan.hold_offset = kMeetingBytes;
        add_with_parts(plan, ceil_div(units, plan.down));
      }
    }
  }

  void add_strips(int width) {
    const int64_t row_packs = layout_.channels / width;
    const int64_t whole_groups = std::lcm(layout_.group, width) / width;
    for (const int threads : {64, 128, kMostStripThreads}) {
      std::set<int64_t> widths;
      for (int wanted = std::max(1, 32 / (width * work_.element_bytes)); wanted <= threads;
           wanted *= 2) {
        const int64_t even = ceil_div(row_packs, ceil_div(row_packs, wanted));
        widths.insert(
            std::min(row_packs, whole_groups <= threads ? round_up(even, whole_groups) : even));
      }
      widths.insert(row_packs);
      for (const int64_t across : widths) {
        if (across <= threads)
          add_strips_of({.width = width,
                         .fold = fold_,
                         .across = static_cast<int>(across),
                         .pieces = ceil_div(row_packs, across)},
                        threads);
      }
    }
  }

  void add_strips_of(ChannelPlan plan, int threads) {
    const int64_t useful = ceil_div(layout_.positions(), packs_);
    const int most_down = static_cast<int>(std::min<int64_t>(threads / plan.across, useful));
    for (const int down : std::set{most_down, plan.pieces == 1 && useful <= 16 ? 1 : most_down}) {
      plan.down = down;
      plan.slabs = plan.pieces > 1 ? 1
                                   : static_cast<int>(std::min<int64_t>(
                                         threads / (plan.across * down), layout_.samples()));
      const int working = plan.across * down * plan.slabs;
      plan.threads = round_up(working, kWarp);
      if (threads > 64 && plan.threads <= threads / 2) continue;  // a smaller limit gave it already
      plan.groups = ceil_div(layout_.samples(), plan.slabs) * plan.pieces;
      plan.table_offset = work_.reduces ? (working * plan.width + down) * kParcelBytes : 0;
      plan.hold_offset = plan.table_offset + working / down * plan.width * kParcelBytes;
      if (is_direct(work_, plan)) plan.hold_offset = 0;
      add_with_parts(plan, ceil_div(useful, down));
    }
  }

  void add_with_parts(ChannelPlan plan, int64_t steps) {
    std::set<int64_t> counts{1};
    if (!work_.reduces || (plan.slabs == 1 && !is_direct(work_, plan))) {
      for (const int share : {1, 2, 4})
        counts.insert(share * device_.multiprocessors / plan.groups);
      if (work_.reduces) counts.insert({2, 4, 8, kMaxCluster});
      if (!work_.reduces) counts.insert({steps, ceil_div(steps, 2), ceil_div(steps, 8)});
    }
    for (const int64_t parts : counts) {
      if (parts < 1 || parts > steps || plan.groups * parts > kMaxBlocks ||
          steps / parts >= kMaxBlocks)
        continue;
      plan.parts = static_cast<int>(parts);
      plan.steps = static_cast<int>(ceil_div(steps, parts));
      add_with_team(plan);
    }
  }

  void add_with_team(ChannelPlan plan) {
    const bool strips_are_apart = plan.in_runs || plan.pieces == 1 ||
                                  (plan.fold == 1 && plan.across * plan.width % layout_.group == 0);
    const int64_t sharers = plan.parts * (strips_are_apart ? 1 : plan.pieces);
    plan.is_local = !work_.reduces || sharers == 1;
    if (plan.is_local) return add_with_holds(plan);
    const bool is_cluster = sharers <= device_.max_cluster;
    plan.team = {is_cluster ? static_cast<int>(sharers) : plan.parts, !is_cluster};
    add_with_holds(plan);
    if (plan.in_runs || plan.parts == 1) return;
    // A second meeting costs as much as several rounds of loads.
    const StripMerging merging(layout_, plan);
    plan.merges_once = true;
    if (merging.slices > 1 && int64_t{merging.slices} * merging.entries > 4 * plan.threads)
      add_with_holds(plan);
  }

  void add_with_holds(ChannelPlan plan) {
    const int step_bytes = plan.threads * packs_ * work_.inputs * plan.width * work_.element_bytes;
    std::set<int> holds{0};
    for (const int sharing : {1, 2, 3, 4, 6, 8}) {
      const int room =
          std::min(device_.shared_per_block, device_.shared_per_multiprocessor / sharing - 1536);
      if (work_.reduces)
        holds.insert(std::clamp((room - plan.hold_offset) / step_bytes, 0, plan.steps));
    }
    if (holds.size() > 1 && *std::next(holds.begin()) == plan.steps) holds.erase(0);
    bool fits = false;
    for (const int held : holds) {
      plan.held_steps = held;
      plan.shared_bytes = plan.hold_offset + held * step_bytes;
      // Blocks that wait for each other through the workspace must all be resident.
      if (plan.team.spans_grid &&
          plan.blocks() > int64_t{resident_blocks(plan, device_)} * device_.multiprocessors)
        continue;
      add(plan);
      fits = true;
    }
    if (fits || plan.in_runs) return;
    plan.is_split = true;
    plan.team = {};
    plan.held_steps = 0;
    plan.shared_bytes = plan.hold_offset;
    add(plan);
  }

  void add(ChannelPlan plan) {
    for (const int ahead : {0, 2, 6}) {
      plan.ahead = std::min(ahead, plan.steps);
      plans_.push_back(plan);
      if (ahead >= plan.steps) return;
    }
  }

  const ChannelWork& work_;
  const DeviceLimits& device_;
  ChannelLayout layout_;
  int packs_ = 0;
  int fold_ = 1;
  std::vector<ChannelPlan> plans_;
};

}  // namespace

ChannelWork::ChannelWork(const ChannelProblem& problem, bool tensors_are_aligned)
    : layout(problem.layout),
      element_bytes(size_of(problem.dtype)),
      inputs(problem.is_gradient() ? 2 : 1),
      reduces(problem.reduces()),
      sums_parameters(problem.step == ChannelStep::norm_gradient && !layout.across_batch),
      has_parameters(problem.step == ChannelStep::norm ||
                     problem.step == ChannelStep::norm_gradient),
      aligned(tensors_are_aligned) {}

StripMerging::StripMerging(const ChannelLayout& side_by_side, const ChannelPlan& plan) {
  const int columns = plan.across * plan.width;
  const auto group = static_cast<int>(side_by_side.group);
  const int straddles = plan.pieces > 1 && columns % group != 0 ? 1 : 0;
  const int64_t groups = side_by_side.groups() / plan.fold;
  own_folds = plan.pieces == 1 ? plan.fold : 1;
  members = std::min(group, columns);
  overlaps = ceil_div(group, columns) + straddles;
  touched = plan.pieces == 1 ? static_cast<int>(groups) : ceil_div(columns, group) + straddles;
  slices = static_cast<int>(std::min<int64_t>(touched, groups));
  merged = plan.merges_once ? ceil_div(slices, plan.parts) : slices;
  entries = plan.parts * (plan.fold / own_folds) * overlaps;
}

std::size_t ChannelPlan::exchange_bytes(const ChannelWork& work) const {
  if (in_runs) return team.spans_grid ? 2 * blocks() * kParcelBytes : 0;
  // The slices' results follow the parts' sums.
  return is_local ? 0
                  : work.layout.samples() * (parts + 1) * work.side_by_side(fold).channels *
                        kParcelBytes;
}

std::int64_t ChannelPlan::parameter_parts(const ChannelWork& work) const {
  return work.sums_parameters ? work.layout.batch * (in_runs ? pieces : std::int64_t{parts} * fold)
                              : 0;
}

int resident_blocks(const ChannelPlan& plan, const DeviceLimits& device) {
  return resident_blocks(plan.threads, plan.shared_bytes, device,
                         channel_threads(plan.in_runs, plan.width));
}

std::vector<ChannelPlan> candidate_plans(const ChannelWork& work, const DeviceLimits& device) {
  constexpr int64_t kLargestGroup = 1 << 20;
  if (!work.layout.has_runs() && work.layout.group > kLargestGroup)
    throw std::runtime_error("with the channels last, a group may have at most 1,048,576 of them");
  return Candidates(work, device).all();
}

}  // namespace opbench::cuda
