// Estimates the time of a plan for attention, from rates measured on an H100.

#include <algorithm>
#include <cmath>

#include "kernels/cuda/attention/plan.hpp"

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
  if (!plan.is_direct() && problem.dtype == Dtype::f32)
    us += 3 * kLaunchUs + 1.7 * bytes / bandwidth;
  if (plan.schedule.splits == 1) return us;
  const auto results = static_cast<double>(problem.heads() * problem.rows() * problem.v_dim);
  return us + kLaunchUs + 6 * results * plan.schedule.splits / bandwidth;
}

}  // namespace opbench::cuda
