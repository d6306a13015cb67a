#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "app/report/figures.hpp"
#include "app/timing/sampler.hpp"
#include "app/timing/statistics.hpp"
#include "tests/support/program.hpp"

namespace opbench::test {
namespace {

TEST(Statistics, OneOutlierMovesNeitherMedianNorNoise) {
  const Summary summary =
      summarize(std::vector<double>{100, 101, 99, 100, 5000, 100, 101, 99, 100});
  EXPECT_EQ(summary.median, 100);
  EXPECT_DOUBLE_EQ(summary.noise, 0.01);
  EXPECT_TRUE(std::isinf(summarize(std::vector<double>{3}).noise));
}

TEST(Statistics, TheIntervalIsAbout95PercentWide) {
  std::mt19937 random(1);
  std::normal_distribution<double> time(100, 2);
  for (const int count : {9, 20, 60}) {
    int covered = 0;
    for (int trial = 0; trial < 1000; ++trial) {
      std::vector<double> samples(count);
      for (double& sample : samples) sample = time(random);
      const Summary summary = summarize(samples);
      covered += std::abs(summary.median - 100) <= summary.noise * summary.median ? 1 : 0;
    }
    EXPECT_GT(covered, 900) << count;
    EXPECT_LT(covered, 995) << count;
  }
}

TEST(Sampler, TakesTurnsAndStopsWhenAllAreTight) {
  std::string order;
  const auto steady = [&](char name) -> SampleSource {
    return [&order, name] {
      order += name;
      return 10.0;
    };
  };
  const auto samples = sample_in_turn(std::vector{steady('a'), steady('b')});
  EXPECT_EQ(order, "ababababababababab");
  EXPECT_EQ(samples[1].size(), 9);
}

TEST(Sampler, GoesOnForANoisySourceAndDropsOneThatGivesUp) {
  int calls = 0;
  int quitter_calls = 0;
  const auto samples = sample_in_turn(std::vector<SampleSource>{[&] { return 10.0 + calls++ % 2; },
                                                                [&]() -> std::optional<double> {
                                                                  return ++quitter_calls < 3
                                                                             ? std::optional(1.0)
                                                                             : std::nullopt;
                                                                }});
  EXPECT_GT(samples[0].size(), 9);
  EXPECT_TRUE(samples[1].empty());
  EXPECT_EQ(quitter_calls, 3);
}

TEST(Rotation, PassesFourCachesOfDataBetweenTurnsOrNeverReusesASet) {
  constexpr std::size_t kCache = 50 << 20;
  for (std::size_t bytes = 1; bytes <= 64 * kCache; bytes += bytes / 3 + 1) {
    const int sets = buffer_sets_for(bytes, kCache);
    EXPECT_TRUE((sets - 1) * bytes >= 4 * kCache || sets == kMaxLaunches) << bytes;
  }
  EXPECT_EQ(launches_per_sample(0), kMaxLaunches);
  EXPECT_EQ(launches_per_sample(1e6), 1);
}

TEST(Sample, DoesNotChargeForCodeThatItsOwnClearingEvicted) {
  const Finished run =
      planted("softmax --shape 4x8 --shape 64x256 --backend mlu --kernel bulky --json -");
  const auto cases = run.json()["cases"];
  ASSERT_EQ(cases.size(), 2) << run.err;
  for (const auto& result : cases) EXPECT_EQ(result["time_us"], 10) << result["id"];
}

TEST(Delta, HasAColourOnlyBeyondTheNoise) {
  const auto timed = [](double median, double spread) {
    return Measurement{.time_us = median, .samples_us = {median - spread, median, median + spread}};
  };
  EXPECT_EQ(delta_cell(timed(100, 0.1), timed(200, 0.1)).text, "2.00x faster");
  EXPECT_EQ(delta_cell(timed(105, 0.1), timed(100, 0.1)).tone, Tone::bad);
  EXPECT_EQ(delta_cell(timed(105, 8), timed(100, 0.1)).text, "equal");
  EXPECT_EQ(delta_cell(timed(100.5, 0), timed(100, 0)).text, "equal");
}

}  // namespace
}  // namespace opbench::test
