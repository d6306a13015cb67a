// What the attention kernels assume of a plan, checked without a GPU.

#include <gtest/gtest.h>

#include <cmath>
#include <map>
#include <random>

#include "kernels/cuda/attention/plan.hpp"
#include "tests/support/devices.hpp"

namespace opbench::cuda {
namespace {

using std::int64_t;

AttentionProblem random_problem(std::mt19937& random, double longest) {
  const auto up_to = [&](double most) {
    return std::llround(std::pow(most, std::uniform_real_distribution()(random)));
  };
  return {.dtype = random() % 2 == 0 ? Dtype::f32 : Dtype::bf16,
          .batch = up_to(3),
          .kv_heads = up_to(4),
          .group = up_to(4),
          .queries = up_to(longest),
          .keys = up_to(longest) - 1,
          .head_dim = up_to(1024),
          .v_dim = up_to(1024),
          .causal = static_cast<Causal>(random() % 3),
          .mask = static_cast<MaskType>(random() % 3)};
}

// For each tile of y, the keys of each split.
using Coverage = std::map<std::array<int, 3>, std::map<int, std::pair<int, int>>>;

void add_pass(const AttentionProblem& problem, const AttentionPlan& plan,
              const AttentionSchedule& pass, Coverage& coverage) {
  for (int at = 0; at < pass.blocks * pass.turns(); ++at) {
    const AttentionWork work = pass.at(problem, at % pass.blocks, at / pass.blocks);
    if (!work.exists()) continue;
    auto& splits = coverage[{work.head, work.first_row, work.first_column}];
    ASSERT_TRUE(splits.try_emplace(work.split, work.first_key, work.end_key).second);
    if (plan.tiles_in_pass == 0) continue;
    const int tile = pass.tile_in_pass(work.head, work.first_row);
    ASSERT_TRUE(tile >= 0 && tile < plan.tiles_in_pass);
    const AttentionWork whole = pass.whole_tile(problem, tile);
    ASSERT_TRUE(whole.head == work.head && whole.first_row == work.first_row &&
                whole.end_key >= work.end_key);
    ASSERT_LE(work.first_key + pass.keys, stored_keys(problem.keys));
  }
}

void check_coverage(const AttentionProblem& problem, const AttentionPlan& plan) {
  const AttentionSchedule& schedule = plan.schedule;
  Coverage coverage;
  for (const AttentionSchedule& pass : passes_of(plan)) add_pass(problem, plan, pass, coverage);
  ASSERT_EQ(coverage.size(), problem.heads() * ceil_div(problem.rows(), schedule.rows) *
                                 ceil_div(problem.v_dim, schedule.columns));
  for (const auto& [tile, splits] : coverage) {
    const auto [head, first_row, first_column] = tile;
    ASSERT_TRUE(head < problem.heads() && first_row < problem.rows() &&
                first_column < problem.v_dim);
    ASSERT_EQ(splits.size(), schedule.splits);
    int covered = 0;
    for (const auto& [split, keys] : splits) {
      if (keys.first >= keys.second) continue;
      ASSERT_EQ(std::exchange(covered, keys.second), keys.first);
    }
    for (int64_t row = first_row;
         row < std::min<int64_t>(first_row + schedule.rows, problem.rows()); ++row)
      ASSERT_GE(covered, problem.visible_keys(row % problem.queries));
  }
}

TEST(AttentionPlans, EachTakesEveryVisibleKeyOnce) {
  std::mt19937 random(7);
  for (int i = 0; i < 200; ++i) {
    const AttentionWorkload work{random_problem(random, 700), random() % 4 != 0};
    DeviceLimits device = test::kDevices.at(i % 4 == 0 ? 1 : 0);
    if (i % 2 == 1) device.multiprocessors = 3;
    if (i % 2 == 1) device.l2_bytes = 1;
    for (const AttentionPlan& plan : possible_plans(work, device)) {
      check_coverage(work.problem, plan);
      ASSERT_FALSE(HasFailure()) << i << ": " << describe(plan);
    }
  }
}

TEST(AttentionPlans, TheWorkspaceGrowsWithTheTensorsAndNotWithTheScores) {
  constexpr double kForFillingTheDevice = 1.2e9;
  std::mt19937 random(8);
  for (int i = 0; i < 300; ++i) {
    const AttentionProblem problem = random_problem(random, 1e6);
    const AttentionPlan plan = best_plan({problem}, test::kDevices.at(i % test::kDevices.size()));
    const auto padded = static_cast<double>(problem.heads() * (problem.rows() + problem.keys) *
                                            (problem.head_dim + problem.v_dim + 16));
    EXPECT_LE(AttentionWorkspace(problem, plan).bytes, kForFillingTheDevice + 8 * padded)
        << i << ": " << describe(plan);
  }
}

TEST(AttentionProblem, CountsTheFlopsOfTheVisibleKeys) {
  std::mt19937 random(9);
  for (int i = 0; i < 1000; ++i) {
    const AttentionProblem problem = random_problem(random, 12);
    int64_t pairs = 0;
    for (int64_t query = 0; query < problem.queries; ++query) pairs += problem.visible_keys(query);
    ASSERT_EQ(problem.flops(),
              2 * pairs * problem.heads() * problem.group * (problem.head_dim + problem.v_dim))
        << i;
  }
}

}  // namespace
}  // namespace opbench::cuda
