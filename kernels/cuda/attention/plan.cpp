#include "kernels/cuda/attention/plan.hpp"

#include <set>
#include <sstream>
#include <stdexcept>
#include <utility>

#include "kernels/cuda/candidates.hpp"

namespace opbench::cuda {
namespace {

using std::int64_t;

constexpr int64_t kLongest = 1 << 30;

AttentionSchedule make_schedule(const AttentionProblem& problem, AttentionSchedule schedule,
                                int64_t most_blocks) {
  schedule.row_tiles = static_cast<int>(ceil_div(problem.rows(), schedule.rows));
  schedule.column_tiles = static_cast<int>(ceil_div(problem.v_dim, schedule.columns));
  const int64_t units = problem.heads() * schedule.column_tiles * schedule.splits *
                        ceil_div(schedule.row_tiles, schedule.order == WorkOrder::paired ? 2 : 1);
  if (units > kLongest) throw std::runtime_error("attention on CUDA takes at most 2^30 tiles");
  schedule.units = static_cast<int>(units);
  schedule.blocks = static_cast<int>(std::min(units, most_blocks));
  return schedule;
}

// Splitting the keys pays only while the device is not full.
std::set<int64_t> split_counts(const AttentionProblem& problem, const AttentionSchedule& tile,
                               const DeviceLimits& device) {
  const int64_t pieces = make_schedule(problem, tile, 1).units;
  std::set<int64_t> counts{1};
  for (const int waves : {1, 2, 3}) {
    counts.insert(std::clamp<int64_t>(waves * int64_t{device.multiprocessors} / pieces, 1,
                                      std::max<int64_t>(1, ceil_div(problem.keys, tile.keys))));
  }
  if (*counts.rbegin() > 3) counts.insert(*std::next(counts.begin()) / 2);
  return counts;
}

void add_direct_plans(const AttentionProblem& problem, const DeviceLimits& device,
                      std::vector<AttentionPlan>& plans) {
  const int narrowest = 8 * kVectorBytes / size_of(problem.dtype);
  for (int row_warps = 1; row_warps <= kMostDirectWarps; row_warps *= 2) {
    if (row_warps / 2 * kWarpRows >= problem.rows()) return;
    const auto key_warps = static_cast<int>(
        std::clamp<int64_t>(ceil_div(problem.keys, kWarpKeys), 1, kMostDirectWarps / row_warps));
    for (int columns = narrowest; columns <= kWarpColumns; columns *= 2) {
      AttentionSchedule tile{row_warps * kWarpRows, key_warps * kWarpKeys, columns};
      for (const int64_t splits : split_counts(problem, tile, device)) {
        tile.splits = static_cast<int>(splits);
        plans.push_back({-1, key_warps, make_schedule(problem, tile, kLongest)});
      }
      if (columns >= problem.v_dim) break;
    }
  }
}

bool takes(const HopperTile& tile, const AttentionWorkload& work) {
  const AttentionProblem& problem = work.problem;
  if (tile.is_f32 != (problem.dtype == Dtype::f32) || problem.head_dim > tile.head_dim ||
      problem.keys == 0)
    return false;
  if (tile.takes_mask != (problem.mask != MaskType::none)) return false;
  return tile.is_f32 ? problem.v_dim <= kWidestSplit : work.has_whole_vectors();
}

void add_hopper_plans(const AttentionWorkload& work, const DeviceLimits& device,
                      std::vector<AttentionPlan>& plans) {
  const AttentionProblem& problem = work.problem;
  for (int index = 0; index < std::ssize(kHopperTiles); ++index) {
    const HopperTile& tile = kHopperTiles[index];
    if (!takes(tile, work)) continue;
    const AttentionSchedule whole{tile.rows(), tile.keys, tile.columns};
    for (const int64_t splits : split_counts(problem, whole, device)) {
      AttentionSchedule schedule = whole;
      schedule.splits = static_cast<int>(splits);
      const auto add = [&](WorkOrder order) {
        schedule.order = order;
        plans.push_back({index, 1, make_schedule(problem, schedule, device.multiprocessors)});
      };
      add(problem.causal == Causal::none ? WorkOrder::by_head : WorkOrder::longest_first);
      if (problem.causal != Causal::none && plans.back().schedule.turns() > 1)
        add(WorkOrder::paired);
    }
  }
}

}  // namespace

AttentionWorkspace::AttentionWorkspace(const AttentionProblem& problem, const AttentionPlan& plan)
    : partial_pitch(round_up(problem.v_dim, 4) + 4) {
  const auto take = [&](int64_t count, std::size_t each) {
    return std::exchange(bytes, bytes + round_up(count * problem.heads() * each, 256));
  };
  if (plan.schedule.splits > 1)
    partial_results = take(plan.schedule.splits * problem.rows() * partial_pitch, sizeof(float));
  if (plan.is_direct() || problem.dtype != Dtype::f32) return;
  unit_parts = static_cast<int>(
      std::clamp<int64_t>(std::min(512 / problem.heads(), problem.keys / 64), 1, kMostUnitParts));
  parts = {take(problem.rows() * round_up(problem.head_dim, 8), sizeof(float)),
           take(problem.keys * round_up(problem.head_dim, 8), sizeof(float)),
           take(problem.keys * round_up(problem.v_dim, 8), sizeof(float))};
  row_units = take(problem.rows(), sizeof(float));
  column_units = take(kWidestSplit, sizeof(float));
  column_maxima = take(int64_t{2} * unit_parts * kWidestSplit, sizeof(float));
  is_too_wide = take(1, sizeof(int));
}

std::vector<AttentionPlan> candidate_plans(const AttentionWorkload& work,
                                           const DeviceLimits& device) {
  const AttentionProblem& problem = work.problem;
  if (std::max({problem.rows(), problem.keys, problem.head_dim, problem.v_dim}) > kLongest)
    throw std::runtime_error(
        "attention on CUDA takes at most 2^30 keys, and as many queries for them");
  std::vector<AttentionPlan> plans;
  add_direct_plans(problem, device, plans);
  if (device.has_warpgroup_products) add_hopper_plans(work, device, plans);
  return plans;
}

AttentionPlan best_plan(const AttentionWorkload& work, const DeviceLimits& device) {
  return cheapest(candidate_plans(work, device),
                  [&](const AttentionPlan& plan) { return plan_cost(work, plan, device); });
}

AttentionPlan plain_plan(const AttentionProblem& problem) {
  return {
      -1, 1,
      make_schedule(problem, {kMostDirectWarps * kWarpRows, kWarpKeys, kWarpColumns}, kLongest)};
}

std::string describe(const AttentionPlan& plan) {
  const AttentionSchedule& schedule = plan.schedule;
  std::ostringstream text;
  text << (plan.is_direct() ? "direct" : "hopper") << " tile=" << plan.tile
       << " rows=" << schedule.rows << " keys=" << schedule.keys << " columns=" << schedule.columns
       << " splits=" << schedule.splits << " order=" << static_cast<int>(schedule.order)
       << " units=" << schedule.units;
  return text.str();
}

}  // namespace opbench::cuda
