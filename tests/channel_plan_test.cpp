// What the channel kernels assume of a plan, checked without a GPU.

#include "kernels/cuda/channel_plan.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <random>

#include "kernels/cuda/sample_plan.hpp"
#include "kernels/cuda/short_axis_plan.hpp"
#include "tests/support/devices.hpp"

namespace opbench::cuda {
namespace {

using std::int64_t;

void check_runs(const ChannelWork& work, const ChannelPlan& plan) {
  const ChannelLayout& layout = work.layout;
  const int64_t latest_start = plan.width - std::gcd(layout.spatial, plan.width);
  ASSERT_GE(plan.pieces * plan.across * step_packs(true, plan.width, work.inputs) * plan.width,
            latest_start + layout.spatial);
  ASSERT_GE(int64_t{plan.parts} * plan.steps * plan.down,
            layout.slice_length() / layout.spatial * plan.pieces);
  ASSERT_GE(plan.groups * plan.slabs, layout.slices());
  ASSERT_EQ(plan.threads, plan.across * plan.down * plan.slabs);
  ASSERT_LE(plan.threads, kMostRunThreads);
  ASSERT_EQ(plan.team.size, work.reduces ? plan.parts : 1);
}

void check_strips(const ChannelWork& work, const ChannelPlan& plan) {
  const ChannelLayout layout = work.side_by_side(plan.fold);
  ASSERT_LT(work.layout.elements() - layout.elements(),
            layout.samples() == 1 ? layout.channels : 1);
  ASSERT_TRUE(plan.fold == 1 || plan.pieces == 1 || !plan.is_local || !work.reduces);
  ASSERT_TRUE(plan.team.spans_grid || plan.parts * plan.pieces % plan.team.size == 0);
  ASSERT_EQ(layout.channels % plan.width, 0);
  ASSERT_GE(plan.pieces * plan.across * plan.width, layout.channels);
  ASSERT_GE(
      int64_t{plan.parts} * plan.steps * plan.down * step_packs(false, plan.width, work.inputs),
      layout.positions());
  ASSERT_GE(plan.groups * plan.slabs, layout.samples() * plan.pieces);
  ASSERT_GE(plan.threads, plan.across * plan.down * plan.slabs);
  ASSERT_LE(plan.threads, kMostStripThreads);
  ASSERT_TRUE(plan.is_local || plan.is_split || plan.team.spans_grid || plan.team.size > 1);
  ASSERT_TRUE(!work.reduces || !plan.is_local || plan.pieces == 1 ||
              plan.across * plan.width % layout.group == 0);
  ASSERT_TRUE(!plan.is_split || plan.held_steps == 0);
}

void check_samples(const ChannelWork& work, const DeviceLimits& device) {
  const auto plan = sample_plan(work, device);
  if (!plan) return;
  ASSERT_EQ(plan->input_bytes,
            plan->samples * work.layout.elements() / work.layout.batch * work.element_bytes);
  ASSERT_EQ(plan->input_bytes % kVectorBytes, 0);
  ASSERT_LE(plan->shared_bytes, device.shared_per_block);
  ASSERT_GE(plan->groups, 1);
}

TEST(ShortAxisPlans, CoverEverySliceOrAreAbsent) {
  std::mt19937 random(9);
  int planned = 0;
  for (int i = 0; i < 2000; ++i) {
    const auto up_to = [&](unsigned most) -> int64_t { return 1 + random() % most; };
    const ChannelLayout layout{up_to(50), up_to(900) * (i % 2 == 0 ? 8 : 1), up_to(24), true};
    const ChannelWork work({ChannelStep::softmax_gradient, Dtype::bf16, layout}, i % 3 != 0);
    const auto plan = short_axis_plan(work);
    if (!plan) continue;
    ++planned;
    ASSERT_TRUE(plan->width == 1 || (work.aligned && layout.channels % plan->width == 0));
    ASSERT_TRUE(layout.spatial <= plan->length && plan->length <= longest_short_axis(plan->width));
    ASSERT_GE(
        plan->groups * plan->threads * columns_of_thread(plan->length, plan->width) * plan->width,
        layout.slices());
  }
  EXPECT_GT(planned, 500);
}

TEST(ChannelPlans, AllAreValidAndThereIsAlwaysOne) {
  std::mt19937 random(6);
  const auto up_to = [&](double bits) {
    return std::llround(std::exp2(std::uniform_real_distribution(0.0, bits)(random)));
  };
  for (int i = 0; i < 2000; ++i) {
    const bool across_batch = random() % 2 == 0;
    const int64_t group = across_batch ? 1 : up_to(i % 10 == 0 ? 13 : 6);
    const ChannelProblem problem{
        .step = random() % 2 == 0 ? ChannelStep::norm : ChannelStep::norm_gradient,
        .dtype = random() % 2 == 0 ? Dtype::f32 : Dtype::f16,
        .layout = {up_to(9), group * up_to(8) * (i % 3 == 0 ? 8 : 1), up_to(i % 2 == 0 ? 4 : 18),
                   random() % 2 == 0, across_batch, group},
        .training = !across_batch || random() % 2 == 0};
    const ChannelWork work(problem, random() % 4 != 0);
    for (const DeviceLimits& device : test::kDevices) {
      const std::vector<ChannelPlan> plans = candidate_plans(work, device);
      ASSERT_FALSE(plans.empty()) << i;
      check_samples(work, device);
      for (const ChannelPlan& plan : plans) {
        (plan.in_runs ? check_runs : check_strips)(work, plan);
        EXPECT_LE(plan.shared_bytes, device.shared_per_block);
        EXPECT_LE(plan.held_steps, plan.steps);
        EXPECT_TRUE(plan.team.spans_grid
                        ? plan.blocks() <= resident_blocks(plan, device) * device.multiprocessors
                        : plan.team.size <= device.max_cluster);
        ASSERT_FALSE(HasFailure()) << i << ": " << describe(plan);
      }
      ASSERT_TRUE(std::isfinite(plan_cost(work, plans[random() % plans.size()], device)));
    }
  }
}

}  // namespace
}  // namespace opbench::cuda
