// Ranks plans for attention. A rough estimate of their times rules most of them out, and is what a
// network starts from for the rest.

#include <algorithm>
#include <cmath>

#include "kernels/cuda/attention/network.hpp"
#include "kernels/cuda/attention/plan.hpp"
#include "kernels/cuda/candidates.hpp"

namespace opbench::cuda {
namespace {

constexpr double kLaunchUs = 1.8;
constexpr double kBytesPerUs = 22e3;   // from memory, for each multiprocessor
constexpr double kFlopsPerUs = 6.2e6;  // of the best Hopper tile, likewise

// The time of the busiest multiprocessor. Of a long schedule, the first turns stand for all.
double busiest_us(const AttentionProblem& problem, AttentionSchedule schedule, int multiprocessors,
                  double step_us, double piece_us) {
  constexpr int kMostTurns = 8;
  schedule.blocks = std::min(schedule.units, multiprocessors);
  const bool are_alike = problem.causal == Causal::none;
  const int turns = std::min(schedule.turns(), are_alike ? 1 : kMostTurns);
  const int stride = schedule.turns() / turns | 1;
  double longest = 0;
  double total = 0;
  for (int block = 0; block < (are_alike ? 1 : schedule.blocks); ++block) {
    double us = 0;
    for (int turn = 0; turn < turns; ++turn) {
      const AttentionWork work = schedule.at(problem, block, turn * stride % schedule.turns());
      if (work.exists())
        us += piece_us +
              step_us * std::max(1, ceil_div(work.end_key - work.first_key, schedule.keys));
    }
    longest = std::max(longest, us);
    total += us;
  }
  if (are_alike || turns == schedule.turns()) return longest * schedule.turns() / turns;
  return total / schedule.blocks * schedule.turns() / turns;
}

double direct_us(const AttentionWorkload& work, const AttentionPlan& plan, int multiprocessors) {
  const AttentionProblem& problem = work.problem;
  const bool is_f32 = problem.dtype == Dtype::f32;
  const auto width =
      static_cast<double>(round_up(problem.head_dim, is_f32 ? 64 : 128) +
                          std::min<std::int64_t>(plan.schedule.columns, problem.v_dim));
  const double warps = plan.row_warps() * plan.key_warps;
  const double each = (is_f32 ? 0.024 : 0.007) * (work.has_whole_vectors() ? 1 : 3);
  const double step_us =
      (0.5 + each * width) * (warps > 4 ? 1 : 0.6) * (1 + 0.07 * std::log2(plan.key_warps));
  return busiest_us(problem, plan.schedule, multiprocessors, step_us, 2);
}

double hopper_us(const AttentionProblem& problem, const AttentionPlan& plan,
                 const DeviceLimits& device, double bytes) {
  const HopperTile& tile = kHopperTiles.at(plan.tile);
  const double depth_us =
      (tile.is_f32 ? 6.0 : 2.0) * tile.rows() * tile.keys / (kFlopsPerUs * tile.efficiency);
  const double step_us = depth_us * (tile.head_dim + tile.columns);
  const double piece_us = plan.schedule.splits > 1 ? 2 : 1;
  const bool leaves_l2 = plan.schedule.order == WorkOrder::longest_first &&
                         bytes > static_cast<double>(device.l2_bytes);
  const double us = 1 + step_us +
                    (leaves_l2 ? 1.06 : 1) * busiest_us(problem, plan.schedule,
                                                        device.multiprocessors, step_us, piece_us);
  if (tile.head_dim > 0) return us;
  const double passes =
      ceil_div(plan.schedule.units / (plan.schedule.column_tiles * plan.schedule.splits),
               plan.tiles_in_pass);
  const double waves =
      std::ceil(static_cast<double>(plan.tiles_in_pass * ceil_div(problem.keys, kStoredKeys)) /
                device.multiprocessors);
  return us + passes * (3 * kLaunchUs + waves * (3 + depth_us * kStoredKeys / tile.keys *
                                                         static_cast<double>(problem.head_dim)));
}

double bytes_of_tensors(const AttentionProblem& problem) {
  return static_cast<double>(problem.heads() * (problem.rows() + problem.keys) *
                             (problem.head_dim + problem.v_dim) * size_of(problem.dtype));
}

struct Estimate {
  double memory_us;
  double arithmetic_us;
  double copying_us = 0;
  double merging_us = 0;

  Estimate(const AttentionWorkload& work, const AttentionPlan& plan, const DeviceLimits& device) {
    const AttentionProblem& problem = work.problem;
    const double bytes = bytes_of_tensors(problem);
    const double bandwidth = kBytesPerUs * device.multiprocessors;
    memory_us = bytes / std::min(bandwidth, 2.5 * kBytesPerUs * plan.schedule.units);
    arithmetic_us = plan.is_direct() ? direct_us(work, plan, device.multiprocessors)
                                     : hopper_us(problem, plan, device, bytes);
    if (plan.copies_operands)
      copying_us = (problem.dtype == Dtype::f32 ? 3 : 1) * kLaunchUs + 1.7 * bytes / bandwidth;
    const auto results = static_cast<double>(problem.heads() * problem.rows() * problem.v_dim);
    if (plan.schedule.splits > 1)
      merging_us = kLaunchUs + 6 * results * plan.schedule.splits / bandwidth;
  }

  [[nodiscard]] double us() const {
    return kLaunchUs + std::pow(std::pow(memory_us, 4) + std::pow(arithmetic_us, 4), 0.25) +
           copying_us + merging_us;
  }
};

}  // namespace

std::vector<AttentionPlan> candidate_plans(const AttentionWorkload& work,
                                           const DeviceLimits& device) {
  const std::vector<AttentionPlan> all = possible_plans(work, device);
  std::vector<double> times(all.size());
  std::ranges::transform(all, times.begin(), [&](const AttentionPlan& plan) {
    return Estimate(work, plan, device).us();
  });
  const double limit = 1.5 * std::ranges::min(times);
  std::vector<AttentionPlan> plans;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (times[i] <= limit) plans.push_back(all[i]);
  }
  return plans;
}

std::array<double, 28> cost_terms(const AttentionWorkload& work, const AttentionPlan& plan,
                                  const DeviceLimits& device) {
  const auto when = [](bool condition) { return condition ? 1.0 : 0.0; };
  const auto log = [](auto value) { return std::log(std::max(static_cast<double>(value), 1e-3)); };
  const AttentionProblem& problem = work.problem;
  const AttentionSchedule& schedule = plan.schedule;
  const bool is_f32 = problem.dtype == Dtype::f32;
  const Estimate estimate(work, plan, device);
  const double us = estimate.us();
  const double least_us = 2 * kLaunchUs + (bytes_of_tensors(problem) / kBytesPerUs +
                                           problem.flops() * (is_f32 ? 3 : 1) / kFlopsPerUs) /
                                              device.multiprocessors;
  const double waves = static_cast<double>(schedule.units) / device.multiprocessors;
  const double steps =
      std::ceil(static_cast<double>(problem.keys) / schedule.keys / schedule.splits);
  return {
      // The work.
      log(least_us), when(is_f32), when(problem.causal != Causal::none),
      when(problem.mask != MaskType::none), when(work.has_whole_vectors()), log(problem.head_dim),
      log(std::min<std::int64_t>(problem.rows(), schedule.rows)),
      // The estimate.
      log(us / least_us), estimate.memory_us / us, estimate.arithmetic_us / us,
      estimate.copying_us / us, estimate.merging_us / us,
      // A block.
      when(plan.is_direct()), when(plan.tiles_in_pass > 0), log(schedule.rows), log(schedule.keys),
      log(schedule.columns),
      log(plan.is_direct() ? plan.key_warps * plan.row_warps() : kHopperTiles.at(plan.tile).groups),
      log(schedule.column_tiles), log(schedule.row_tiles), log(steps), 1 / std::max(steps, 1.0),
      // Over the device.
      when(schedule.splits > 1), log(schedule.splits), when(schedule.order == WorkOrder::paired),
      log(waves), std::min(waves, 1.0), 1 / std::ceil(waves)};
}

double plan_cost(const AttentionWorkload& work, const AttentionPlan& plan,
                 const DeviceLimits& device) {
  return attention_plans::kNetwork(cost_terms(work, plan, device));
}

AttentionPlan best_plan(const AttentionWorkload& work, const DeviceLimits& device) {
  return cheapest(candidate_plans(work, device),
                  [&](const AttentionPlan& plan) { return plan_cost(work, plan, device); });
}

}  // namespace opbench::cuda
