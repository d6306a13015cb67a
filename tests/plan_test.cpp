// What the CUDA kernels assume of a plan, checked without a GPU.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "kernels/cuda/cost_model.hpp"
#include "tests/support/devices.hpp"

namespace opbench::cuda {
namespace {

using std::int64_t;

using test::kA100;
using test::kH100;
using test::kSmallAmpere;

void check_walk(const Workload& work, const Plan& plan, const ShortRows& walk) {
  const int vector = work.vector_elements();
  ASSERT_GE(walk.lanes * walk.vectors, work.view.dim / vector);
  ASSERT_GE(plan.groups * (plan.threads / walk.lanes) * walk.rows, work.view.outer);
  ASSERT_LE(walk.rows, most_short_rows(walk.vectors));
  const int64_t step = work.alignment == Alignment::vector ? std::gcd(work.view.dim, vector) : 1;
  for (int64_t head = 0; head < vector; head += step) {
    const int64_t taken = std::min(head, work.view.dim);
    ASSERT_GE(walk.lanes, taken + (work.view.dim - taken) % vector);
  }
}

void check_walk(const Workload& work, const Plan& plan, const LongRows& walk) {
  ASSERT_GE(plan.threads * walk.vectors, walk.chunk);
  ASSERT_GE(int64_t{walk.chunk} * plan.team.size * plan.team.rounds,
            work.view.dim / work.vector_elements());
  ASSERT_EQ(plan.groups, work.view.outer);
}

void check_walk(const Workload& work, const Plan& plan, const Tiles& tiles) {
  const AxisView& view = work.view;
  const int vector = work.vector_elements();
  ASSERT_GE(int64_t{tiles.rows} * plan.team.size * plan.team.rounds, view.dim);
  ASSERT_GE(int64_t{tiles.columns} * tiles.strips, view.inner);
  ASSERT_GE(plan.groups / tiles.strips * tiles.slabs, view.outer);
  ASSERT_GE(tiles.lanes() * tiles.width, tiles.columns);
  ASSERT_EQ(tiles.pitch % vector, view.inner % vector);
  ASSERT_GE(tiles.buffer_bytes,
            (tiles.slabs * tiles.rows * tiles.pitch + 2 * (vector - 1)) * work.element_bytes);
  ASSERT_TRUE(tiles.slabs == 1 || (tiles.contiguous() && tiles.rows == view.dim));
  ASSERT_TRUE(plan.team.rounds == 1 || tiles.rows * view.inner % vector == 0);
  ASSERT_TRUE(tiles.buffers >= plan.team.rounds || tiles.buffers > kTilesAhead);
  ASSERT_TRUE(tiles.owns_whole_slices(view) ||
              tiles.slabs * tiles.lanes() * tiles.phases <= plan.threads);
  ASSERT_EQ((tiles.skewed() ? tiles.phases : 1) * view.inner % tiles.width, 0);
  ASSERT_FALSE(tiles.staged_store && work.alignment == Alignment::mixed);
}

void check_plan(const Workload& work, const Plan& plan, const DeviceLimits& device) {
  ASSERT_TRUE(plan.threads > 0 && plan.threads <= kMaxThreads && plan.threads % kWarp == 0);
  ASSERT_TRUE(plan.blocks() > 0 && plan.blocks() < int64_t{1} << 31);
  ASSERT_LT(int64_t{plan.team.size} * plan.team.rounds, int64_t{1} << 31);
  ASSERT_LE(plan.shared_bytes, device.shared_per_block);
  if (plan.team.spans_grid) {
    ASSERT_LE(plan.blocks(),
              resident_blocks(plan.threads, plan.shared_bytes, device) * device.multiprocessors);
  } else {
    ASSERT_LE(plan.team.size, device.max_cluster);
  }
  ASSERT_TRUE(std::isfinite(plan_cost(work, plan, device)));
  std::visit([&](const auto& walk) { check_walk(work, plan, walk); }, plan.walk);
}

TEST(Plans, EveryCandidateCoversTheTensorWithinTheDevicesLimits) {
  std::mt19937 random(11);
  for (int trial = 0; trial < 1500; ++trial) {
    double room = std::exp2(random() % 37);  // up to 128 GB
    std::array<int64_t, 3> sizes{};
    for (int64_t& size : sizes) {
      size = random() % 4 == 0
                 ? 1
                 : std::llround(std::pow(room, std::uniform_real_distribution()(random)));
      room = std::max(1.0, room / static_cast<double>(size));
      if (random() % 2 == 0 && size > 8) size -= size % 8;
    }
    std::shuffle(sizes.begin(), sizes.end(), random);
    const Workload work{{sizes[0], sizes[1], sizes[2]},
                        random() % 2 == 0 ? 2 : 4,
                        static_cast<Alignment>(random() % 3)};
    const DeviceLimits device = std::array{kH100, kA100, kSmallAmpere}.at(trial % 3);
    const auto plans = candidate_plans(work, device);
    ASSERT_FALSE(plans.empty()) << sizes[0] << "x" << sizes[1] << "x" << sizes[2];
    for (const Plan& plan : plans) {
      check_plan(work, plan, device);
      ASSERT_FALSE(HasFailure()) << sizes[0] << "x" << sizes[1] << "x" << sizes[2] << " "
                                 << describe(plan);
    }
  }
}

TEST(Plans, TheChoiceFillsTheDeviceOnLargeCasesOfAnyProportions) {
  for (const DeviceLimits& device : {kH100, kA100}) {
    for (int dim_bits = 0; dim_bits <= 30; dim_bits += 3) {
      for (int inner_bits = 0; dim_bits + inner_bits <= 30; inner_bits += 3) {
        const AxisView view{int64_t{1} << (30 - dim_bits - inner_bits), int64_t{1} << dim_bits,
                            int64_t{1} << inner_bits};
        const Plan plan = best_plan({view, 2}, device);
        EXPECT_GE(plan.blocks(), device.multiprocessors / 2) << describe(plan);
      }
    }
  }
}

}  // namespace
}  // namespace opbench::cuda
