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
constexpr int64_t kMostStoredKeys = 1 << 16;  // which bounds their workspace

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
  const int64_t filling = std::min(device.multiprocessors / pieces, *counts.rbegin());
  if (filling > 3) counts.insert(filling / 2);
  if (filling > 7) counts.insert(filling / 4);
  return counts;
}

void add_direct_plans(const AttentionProblem& problem, const DeviceLimits& device,
                      std::vector<AttentionPlan>& plans) {
  const int narrowest = 8 * kVectorBytes / size_of(problem.dtype);
  for (int row_warps = 1; row_warps <= kMostDirectWarps; row_warps *= 2) {
    if (row_warps / 2 * kWarpRows >= problem.rows()) return;
    for (int columns = narrowest; columns <= kWarpColumns; columns *= 2) {
      const AttentionSchedule tile{row_warps * kWarpRows, kWarpKeys, columns};
      for (const int64_t splits : split_counts(problem, tile, device)) {
        const auto key_warps = static_cast<int>(std::clamp<int64_t>(
            ceil_div(problem.keys, splits * kWarpKeys), 1, kMostDirectWarps / row_warps));
        const AttentionPlan plan{
            -1, key_warps,
            make_schedule(problem,
                          {tile.rows, key_warps * kWarpKeys, columns, static_cast<int>(splits)},
                          kLongest)};
        plans.push_back(plan);
      }
      if (columns >= problem.v_dim) break;
    }
  }
}

bool takes(const HopperTile& tile, const AttentionProblem& problem) {
  constexpr int kWidestAlwaysFused = 128;
  const int64_t widest = std::max(problem.head_dim, problem.v_dim);
  if (tile.is_f32 != (problem.dtype == Dtype::f32) || problem.keys == 0) return false;
  if (tile.is_f32 && widest > kWidestSplit) return false;
  if (tile.head_dim == 0) return widest > kWidestAlwaysFused && problem.keys <= kMostStoredKeys;
  return problem.head_dim <= tile.head_dim && tile.takes_mask == (problem.mask != MaskType::none);
}

// A pass gives each multiprocessor a piece, or several if their scores stay in L2.
int tiles_in_pass(const AttentionProblem& problem, const AttentionSchedule& schedule,
                  const DeviceLimits& device) {
  const int64_t wave =
      std::max(1, device.multiprocessors / (schedule.column_tiles * schedule.splits));
  const int64_t fitting = device.l2_bytes / 2 / (stored_keys(problem.keys) * kStoredRows * 4);
  return static_cast<int>(
      std::min(problem.heads() * schedule.row_tiles, wave * std::max<int64_t>(1, fitting / wave)));
}

void add_hopper_plans(const AttentionWorkload& work, const DeviceLimits& device,
                      std::vector<AttentionPlan>& plans) {
  const AttentionProblem& problem = work.problem;
  for (int index = 0; index < std::ssize(kHopperTiles); ++index) {
    const HopperTile& tile = kHopperTiles[index];
    if (!takes(tile, problem)) continue;
    const AttentionSchedule whole{tile.rows(), tile.keys, tile.columns};
    for (const int64_t splits : split_counts(problem, whole, device)) {
      AttentionSchedule schedule = whole;
      schedule.splits = static_cast<int>(splits);
      const auto add = [&](WorkOrder order) {
        schedule.order = order;
        plans.push_back({index, 1, make_schedule(problem, schedule, device.multiprocessors), 0,
                         tile.is_f32 || !work.has_whole_vectors()});
      };
      if (tile.head_dim == 0) {
        add(WorkOrder::by_head);
        plans.back().tiles_in_pass = tiles_in_pass(problem, plans.back().schedule, device);
        continue;
      }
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
  stored_scores = std::exchange(
      bytes, bytes + plan.tiles_in_pass * stored_keys(problem.keys) * kStoredRows * sizeof(float));
  if (!plan.copies_operands) return;
  const std::size_t each = size_of(problem.dtype);
  copies = {take(problem.rows() * round_up(problem.head_dim, 8), each),
            take(problem.keys * round_up(problem.head_dim, 8), each),
            take(problem.keys * round_up(problem.v_dim, 8), each)};
  if (problem.dtype != Dtype::f32) return;
  unit_parts = static_cast<int>(
      std::clamp<int64_t>(std::min(512 / problem.heads(), problem.keys / 32), 1, kMostUnitParts));
  row_units = take(problem.rows(), sizeof(float));
  column_units = take(unit_pitch(problem), sizeof(float));
  column_exponents = take(int64_t{2} * unit_parts * unit_pitch(problem), 1);
  is_too_wide = take(1, sizeof(int));
}

std::vector<AttentionPlan> possible_plans(const AttentionWorkload& work,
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

std::vector<AttentionSchedule> passes_of(const AttentionPlan& plan) {
  if (plan.tiles_in_pass == 0) return {plan.schedule};
  std::vector<AttentionSchedule> passes;
  const int each = plan.schedule.column_tiles * plan.schedule.splits;
  for (int first = 0; first < plan.schedule.units / each; first += plan.tiles_in_pass) {
    AttentionSchedule& pass = passes.emplace_back(plan.schedule);
    pass.first_tile = first;
    pass.units = std::min(plan.tiles_in_pass * each, pass.units - first * each);
    pass.blocks = std::min(pass.blocks, pass.units);
  }
  return passes;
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
