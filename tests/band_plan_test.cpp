// What the band kernels assume of a plan, checked without a GPU.

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <random>

#include "kernels/cuda/band_cost.hpp"
#include "kernels/cuda/plan_network.hpp"
#include "tests/support/devices.hpp"

namespace opbench::cuda {
namespace {

using std::int64_t;

void check_coverage(const BandWork& work, const BandPlan& plan) {
  ASSERT_GE(plan.lanes * plan.packs, plan.chunk);
  ASSERT_GE(int64_t{plan.chunk} * plan.team.size * plan.team.rounds, work.cols / plan.width);
  ASSERT_EQ(plan.groups % plan.span, 0);
  ASSERT_EQ(plan.span % plan.period, 0);
  ASSERT_GE(plan.groups * plan.turns * plan.rows_at_once(), work.rows);
  if (plan.turns * plan.rows_at_once() > 1 && work.rows > plan.period) {
    ASSERT_EQ(plan.period * work.cols % plan.width, 0);
  }
  for (int64_t row = 0; row < plan.width; ++row) {
    const int64_t head = -(row * work.cols) & (plan.width - 1);
    ASSERT_LE(head, work.cols);
    ASSERT_GE(plan.lanes, head + (work.cols - head) % plan.width);
  }
  ASSERT_TRUE(plan.width == 1 || work.aligned);
  ASSERT_TRUE(!work.pairs_lanes || plan.lanes % 2 == 0);
}

void check_launch(const BandWork& work, const BandPlan& plan, const DeviceLimits& device) {
  ASSERT_TRUE(plan.lanes % kWarp == 0 || std::has_single_bit<unsigned>(plan.lanes));
  ASSERT_EQ(plan.threads % kWarp, 0);
  ASSERT_EQ(plan.threads % plan.lanes, 0);
  ASSERT_LE(plan.threads, band_threads(plan.width, plan.packs, work.inputs, work.results));
  ASSERT_GE(plan.record_bytes, work.tables * plan.width * 4);
  ASSERT_LE(plan.shared_bytes, device.shared_per_block);
  ASSERT_TRUE(plan.team.size == 1 || plan.rows_at_once() == 1);
  if (plan.column_blocks > 0) {
    ASSERT_GE(4 * plan.column_blocks * plan.column_lanes, work.cols);
    ASSERT_TRUE(plan.threads % plan.column_lanes == 0 && plan.blocks() % plan.team.size == 0 &&
                !plan.team.spans_grid);
  }
  if (plan.team.spans_grid) {
    ASSERT_LE(plan.groups, resident_teams(work, plan, device));
  } else {
    ASSERT_LE(plan.team.size, device.max_cluster);
  }
}

TEST(BandPlans, AllAreValidAndThereIsAlwaysOne) {
  std::mt19937 random(5);
  const auto up_to = [&](double bits) {
    return std::llround(std::exp2(std::uniform_real_distribution(0.0, bits)(random)));
  };
  for (int i = 0; i < 1500; ++i) {
    const bool pairs = random() % 8 == 0;
    const BandWork work{.rows = up_to(i % 2 == 0 ? 4 : 24),
                        .cols = up_to(i % 10 == 0 ? 33 : 20) * (pairs ? 2 : 1),
                        .element_bytes = 2 << random() % 2,
                        .aligned = random() % 4 != 0,
                        .inputs = static_cast<int>(1 + random() % 2),
                        .tables = static_cast<int>(1 + random() % 6),
                        .results = static_cast<Results>(random() % 4),
                        .pairs_lanes = pairs,
                        .bytes_per_element = 6};
    for (const DeviceLimits& device : test::kDevices) {
      SCOPED_TRACE(::testing::Message()
                   << work.rows << "x" << work.cols << " on " << device.multiprocessors);
      const std::vector<BandPlan> plans = candidate_plans(work, device);
      ASSERT_FALSE(plans.empty());
      for (const BandPlan& plan : plans) {
        check_coverage(work, plan);
        check_launch(work, plan, device);
        ASSERT_FALSE(HasFailure()) << describe(plan);
      }
      ASSERT_TRUE(std::isfinite(plan_cost(work, plans[random() % plans.size()], device)));
    }
  }
}

TEST(PlanNetwork, HoldsFeaturesWithinWhatWasMeasured) {
  const std::array<float, 2> lowest{0, 10};
  const std::array<float, 2> highest{4, 20};
  const std::array widths{1, 1};
  const std::array<float, 5> weights{1, 2, -1, 0.5, 3};
  // The inputs become 0.5 and -1, and the hidden value 3 / 4.
  EXPECT_EQ((PlanNetwork{lowest, highest, widths, weights}(std::array{3.0, -99.0})), 2.75);
}

}  // namespace
}  // namespace opbench::cuda
