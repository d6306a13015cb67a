#include "app/gate/gate.hpp"

#include <fmt/format.h>

#include <random>

#include "app/result/json.hpp"
#include "tests/support/program.hpp"
#include "tests/support/refusal.hpp"
#include "tests/support/sample_results.hpp"

namespace opbench::test {
namespace {

Change change_for(const Result& before, const Result& after, double threshold = kDefaultThreshold) {
  return compare_runs({.cases = {before}}, "old", {.cases = {after}}, threshold).cases.at(0).change;
}

TEST(Gate, ARegressionExceedsBothTheThresholdAndTheNoise) {
  const Result before = timed_result("a", 100);
  EXPECT_EQ(change_for(before, timed_result("a", 105)), Change::slower);
  EXPECT_EQ(change_for(before, timed_result("a", 102.5)), Change::equal);
  EXPECT_EQ(change_for(before, timed_result("a", 105), 0.1), Change::equal);
  EXPECT_EQ(change_for(before, timed_result("a", 50)), Change::faster);
  EXPECT_EQ(change_for(before, timed_result("a", 105, 0.1)), Change::noisy);
  EXPECT_EQ(change_for(before, timed_result("a", 100, 0.1)), Change::noisy);
  EXPECT_EQ(change_for(before, timed_result("a", 200, 0.1)), Change::slower);
}

TEST(Gate, WhenTheFloorMovesTooTheMachineIsToBlame) {
  Result after = timed_result("a", 110);
  after.floor_us = 1.1 * after.floor_us.value_or(0);
  EXPECT_EQ(change_for(timed_result("a", 100), after), Change::noisy);
}

TEST(Gate, SoItIsWhenFixedArithmeticSlowsAsMuch) {
  const auto measured = [](double time_us, double arithmetic_us) {
    Result result = timed_result("a", time_us);
    result.arithmetic_us = arithmetic_us;
    return Json(result).get<Result>();
  };
  EXPECT_EQ(change_for(measured(100, 50), measured(160, 80)), Change::noisy);
  EXPECT_EQ(change_for(measured(160, 80), measured(120, 50)), Change::noisy);
  EXPECT_EQ(change_for(measured(100, 50), measured(160, 51)), Change::slower);
}

TEST(Gate, ManySimulatedCasesRaiseNoAlarmButAPlantedOneIsFound) {
  std::mt19937 random(5);
  std::normal_distribution<double> drift(1, 0.003);
  ::opbench::Run before;
  ::opbench::Run after;
  for (int i = 0; i < 5000; ++i) {
    before.cases.push_back(timed_result(std::to_string(i), 50 * drift(random)));
    after.cases.push_back(timed_result(std::to_string(i), (i == 7 ? 52.5 : 50) * drift(random)));
  }
  const Comparison comparison = compare_runs(before, "old", after, 0);
  EXPECT_EQ(std::ranges::count(comparison.cases, Change::slower, &Judgement::change), 1);
  EXPECT_EQ(comparison.cases[7].change, Change::slower);
}

TEST(Gate, ThresholdsAsPeopleTypeThem) {
  for (const char* text : {"5%", "5", "0.05", " 5 %"})
    EXPECT_DOUBLE_EQ(parse_threshold(text), 0.05) << text;
  EXPECT_DOUBLE_EQ(parse_threshold("0.5%"), 0.005);
  EXPECT_THAT(refusal([] { parse_threshold("0.5"); }), HasSubstr("write 0.5% or 50%"));
}

class Compare : public ::testing::Test {
 protected:
  Finished compare(const std::vector<Result>& before, const std::vector<Result>& after) {
    return opbench("compare", {scratch.write("old.json", result_file_text({.cases = before})),
                               scratch.write("new.json", result_file_text({.cases = after}))});
  }

  Scratch scratch;
  Result a = timed_result("a", 100);
  Result b = timed_result("b", 100);
  Result slow_a = timed_result("a", 120);
};

TEST_F(Compare, EachExitCode) {
  EXPECT_EQ(compare({a, b}, {b, timed_result("a", 50), timed_result("new", 1)}).code, 0);
  EXPECT_EQ(compare({a, b}, {slow_a, b}).code, 3);
  EXPECT_EQ(compare({a, b}, {slow_a}).code, 4);
  EXPECT_EQ(compare({a, b}, {slow_a, failed_result("b", Status::error)}).code, 4);
  EXPECT_EQ(compare({a, b}, {a, failed_result("b", Status::pass)}).code, 4);
  EXPECT_EQ(compare({a, b}, {failed_result("a", Status::wrong)}).code, 1);
  EXPECT_EQ(
      compare({a, failed_result("b", Status::wrong)}, {a, failed_result("b", Status::wrong)}).code,
      1);
  EXPECT_EQ(compare({a}, {}).code, 4);
  EXPECT_THAT(compare({a, b}, {a}).out, ::testing::ContainsRegex("b +missing from this run"));
}

TEST_F(Compare, AnotherDeviceOrMethodIsRefusedWithTheReason) {
  Result moved = a;
  moved.device = "Other GPU";
  Result streamed = a;
  streamed.timing = {"stream events", "cold", 1, 1};
  Result hot = timed_result("a/cache=hot", 10);
  hot.timing = {"graph events", "hot", 1, 1};
  for (const auto& [after, reason] :
       {std::pair(moved, "the device was 'Test GPU' and is 'Other GPU'"),
        std::pair(streamed, "and is 'stream events, cold cache'"),
        std::pair(hot, "and is 'graph events, hot cache'"),
        std::pair(b, "no timed case in common")}) {
    const Finished run = compare({a}, {after});
    EXPECT_EQ(run.code, 2);
    EXPECT_THAT(run.err, HasSubstr(reason));
  }
  EXPECT_EQ(compare({a, b}, {moved, b}).code, 2);
  EXPECT_THAT(compare({failed_result("a", Status::pass)}, {a}).err,
              HasSubstr("it has no timed cases"));
}

// The pretend device's clock advances only by what its kernels declare, so these are exact.
class GatedRun : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(run("--json " + main_json, "10").code, 0); }

  Finished run(const std::string& flags, const std::string& costs,
               const std::string& shapes = "4x1..3") {
    const std::string line =
        fmt::format("softmax --shape {} --backend mlu --kernel costed {}", shapes, flags);
    return Program("opbench_planted", words(line),
                   {"PLANTED_COSTS=" + scratch.write("costs", costs)})
        .wait();
  }

  Scratch scratch;
  std::string main_json = scratch.path("main.json");
  std::string gate = "--gate " + main_json;
};

TEST_F(GatedRun, ASlowdownThatPersistsFails) {
  EXPECT_EQ(run(gate, "10").code, 0);
  const Finished slow = run(gate, "10.5");
  EXPECT_EQ(slow.code, 3);
  EXPECT_THAT(slow.out, HasSubstr("regressed: +5.0% from 10.0 us"));
  EXPECT_EQ(run(gate + " --threshold 8%", "10.5").code, 0);
}

TEST_F(GatedRun, OneSlowProcessIsForgiven) {
  const Finished fluke = run(gate, "15 10");
  EXPECT_EQ(fluke.code, 0);
  EXPECT_THAT(fluke.out, HasSubstr("Measuring 3 slow cases again"));
}

TEST_F(GatedRun, CasesLeftOutOnPurposeAreNotMissing) {
  EXPECT_EQ(run(gate, "10", "4x1..2").code, 4);
  EXPECT_EQ(run(gate + " --filter 4x2", "10").code, 0);
  EXPECT_EQ(run(gate + " --shard 1/2", "10").code, 0);
}

TEST_F(GatedRun, ItCannotOverwriteItsOwnReference) {
  EXPECT_THAT(run(gate + " --json " + main_json, "20").err, HasSubstr("would overwrite the input"));
}

TEST_F(GatedRun, ABaselineInTheSameRunCanBeTheReference) {
  EXPECT_EQ(run("--baseline steady --threshold 5%", "10.4").code, 0);
  EXPECT_EQ(run("--baseline steady --threshold 5%", "11").code, 3);
  EXPECT_EQ(run("--baseline steady", "11").code, 0);
  EXPECT_EQ(run("--threshold 5%", "10").code, 2);
}

}  // namespace
}  // namespace opbench::test
