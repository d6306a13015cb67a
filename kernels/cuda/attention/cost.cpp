// Estimates the time of a plan for attention, from rates measured on an H100.

#include <algorithm>
#include <cmath>

#include "kernels/cuda/attention/plan.hpp"

namespace opbench::cuda {
namespace {

constexpr double kLaunchUs = 2;
constexpr double kBytesPerUs = 22e3;   // from memory, for each multiprocessor
constexpr double kFlopsPerUs = 5.6e6;  // of the best Hopper tile, likewise

// Steps that the busiest multiprocessor takes, with `overhead` more for each piece.
double busiest(const AttentionProblem& problem, const AttentionSchedule& schedule, int room,
               double overhead) {
  const auto steps_for = [&](double keys) {
    return overhead + std::ceil(keys / schedule.keys / schedule.splits);
  };
  const double longest = steps_for(static_cast<double>(problem.visible_keys(problem.queries - 1)));
  const double shortest = steps_for(static_cast<double>(problem.visible_keys(0, schedule.rows)));
  const double rounds = ceil_div(schedule.units, room);
  if (schedule.order == WorkOrder::paired) return rounds * (longest + shortest);
  if (longest == shortest) return rounds * longest;
  return std::max(longest,
                  (longest + shortest) / 2 * (schedule.units / static_cast<double>(room) + 0.25));
}

double direct_us(const AttentionWorkload& work, const AttentionPlan& plan, int multiprocessors) {
  const AttentionProblem& problem = work.problem;
  const double width = static_cast<double>(
      problem.head_dim + std::min<std::int64_t>(plan.schedule.columns, problem.v_dim));
  const double warps = plan.row_warps() * plan.key_warps;
  const double each =
      (problem.dtype == Dtype::f32 ? 0.014 : 0.004) * (work.has_whole_vectors() ? 1 : 3);
  const double step_us =
      (0.3 + each * width) * (0.6 + 0.05 * warps) * (1 + 0.05 * std::log2(plan.key_warps));
  return step_us * busiest(problem, plan.schedule, multiprocessors, 1.5 / step_us);
}

double hopper_us(const AttentionProblem& problem, const AttentionPlan& plan,
                 const DeviceLimits& device, double bytes) {
  const HopperTile& tile = kHopperTiles.at(plan.tile);
  const double step_us = (tile.is_f32 ? 6.0 : 2.0) * tile.rows() * tile.keys *
                         (tile.head_dim + tile.columns) / (kFlopsPerUs * tile.efficiency);
  const bool leaves_l2 = plan.schedule.order == WorkOrder::longest_first &&
                         bytes > static_cast<double>(device.l2_bytes);
  return 2 + (leaves_l2 ? 1.2 : 1) * step_us *
                 (1 + busiest(problem, plan.schedule, device.multiprocessors, 0.7 / step_us));
}

}  // namespace

double plan_cost(const AttentionWorkload& work, const AttentionPlan& plan,
                 const DeviceLimits& device) {
  const AttentionProblem& problem = work.problem;
  const auto bytes =
      static_cast<double>(problem.heads() * (problem.rows() + problem.keys) *
                          (problem.head_dim + problem.v_dim) * size_of(problem.dtype));
  const double bandwidth = kBytesPerUs * device.multiprocessors;
  const double memory_us = bytes / std::min(bandwidth, 2.5 * kBytesPerUs * plan.schedule.units);
  const double arithmetic_us = plan.is_direct() ? direct_us(work, plan, device.multiprocessors)
                                                : hopper_us(problem, plan, device, bytes);
  double us = kLaunchUs + std::pow(std::pow(memory_us, 4) + std::pow(arithmetic_us, 4), 0.25);
  if (!plan.is_direct() && problem.dtype == Dtype::f32) us += 3 * kLaunchUs + 2 * bytes / bandwidth;
  if (plan.schedule.splits == 1) return us;
  const auto results = static_cast<double>(problem.heads() * problem.rows() * problem.v_dim);
  return us + kLaunchUs + 8 * results * plan.schedule.splits / bandwidth;
}

}  // namespace opbench::cuda
