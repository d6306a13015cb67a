// The whole program against kernels that are wrong in known ways.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/support/backend_test.hpp"
#include "tests/support/program.hpp"

namespace opbench::test {
namespace {

using ::testing::HasSubstr;

Finished run_softmax(const std::string& backend, const std::string& flags) {
  return planted(fmt::format("softmax --backend {} --json - {}", backend, flags));
}

class PlantedFault : public BackendTest {
 protected:
  static void expect_caught(const std::string& kernel, const std::string& shape,
                            const std::string& message) {
    const Finished run = run_softmax(
        GetParam(), fmt::format("--kernel {} --shape {} --baseline none", kernel, shape));
    EXPECT_EQ(run.code, 1) << kernel << ": " << run.err;
    EXPECT_EQ(run.first_case()["status"], "wrong") << kernel;
    EXPECT_THAT(run.first_case()["message"].get<std::string>(), HasSubstr(message));
    EXPECT_TRUE(run.first_case()["time_us"].is_null()) << kernel;
  }
};

TEST_P(PlantedFault, WrongValues) {
  expect_caught("zeros", "2x131072", "262144 of 262144 elements of y wrong: all of them");
  expect_caught("uniform", "2x131072", "elements of y wrong");
  expect_caught("one-element", "64x4096", "a single element; y[63, 4086] is");
  expect_caught("last-columns", "64x1001", "the last 3 columns of every row");
  expect_caught("nan", "64x100", "1 of 6400 elements of y NaN");
  expect_caught("half-precision", "64x100", "elements of y wrong");
  expect_caught("half-precision", "2x131072", "elements of y wrong");
}

TEST_P(PlantedFault, WrongBehaviour) {
  expect_caught("unwritten-tail", "64x100", "never written: the last 5 elements");
  expect_caught("overrun", "64x100", "wrote past the end of y: 4 bytes");
  expect_caught("underrun", "64x100", "wrote before the start of y: 4 bytes");
  expect_caught("overread", "64x100", "NaN: all of row 63");
  expect_caught("changed-input", "64x100", "changed the input x, first at x[63, 99]");
  expect_caught("idle-when-timed", "64x100", "in a timed run, 6400 of 6400 elements of y never");
}

TEST_P(PlantedFault, APlainSequentialKernelPasses) {
  for (const char* flags : {"--shape 70x1200x24 --axis 1", "--shape 4x131072", "--shape 1000x3",
                            "--shape 8x50257 --fill wide", "--shape 64x1000 --fill offset"}) {
    const Finished run =
        run_softmax(GetParam(), fmt::format("--kernel sequential --no-time {}", flags));
    EXPECT_EQ(run.code, 0) << flags << ": " << run.err;
    EXPECT_LT(run.first_case()["error_ratio"], 1);
  }
}

TEST_P(PlantedFault, AWrongBaselineIsMarkedAndHarmsNothing) {
  const Finished run = run_softmax(GetParam(), "--shape 64x100 --baseline changed-input,zeros");
  EXPECT_EQ(run.code, 0) << run.err;
  const auto result = run.first_case();
  EXPECT_EQ(result["status"], "pass");
  EXPECT_EQ(result["baselines"][0]["status"], "wrong");
  EXPECT_TRUE(result["baselines"][0]["time_us"].is_null());
  EXPECT_EQ(result["baselines"][1]["status"], "wrong");
  EXPECT_GT(result["baselines"][1]["time_us"], 0);
}

TEST_P(PlantedFault, ACrashIsAnErrorOfWhoeverCrashed) {
  const Finished kernel = run_softmax(GetParam(), "--shape 4x13 --kernel crash --baseline none");
  EXPECT_EQ(kernel.code, 4);
  EXPECT_EQ(kernel.first_case()["status"], "error");

  const Finished baseline = run_softmax(GetParam(), "--shape 4x13 --baseline crash");
  EXPECT_EQ(baseline.code, 4);
  EXPECT_EQ(baseline.first_case()["status"], "pass");
  EXPECT_EQ(baseline.first_case()["baselines"][0]["status"], "error");
}

OPBENCH_ON_EACH_BACKEND(PlantedFault);

TEST(PlantedHostFault, OneBadRunInAHundredIsSeen) {
  const Finished run = run_softmax("cpu", "--shape 4x20 --kernel rarely-wrong --baseline none");
  EXPECT_EQ(run.code, 1);
  EXPECT_THAT(run.err, HasSubstr("in a timed run, 1 of 80 elements"));
}

TEST(PlantedHostFault, AHangTimesOut) {
  const Finished run = run_softmax("cpu", "--shape 4x13 --kernel hang --timeout 0.3");
  EXPECT_EQ(run.code, 4);
  EXPECT_EQ(run.first_case()["message"], "timed out after 0.3 s");
}

TEST(PlantedHostFault, AKernelsPrintsStayOutOfTheJson) {
  const Finished run = run_softmax("cpu", "--shape 4x13 --kernel chatty --no-time");
  EXPECT_EQ(run.first_case()["status"], "pass");
  EXPECT_THAT(run.err, HasSubstr("debugging"));
}

TEST(PlantedHostFault, FixedTolerancesReplaceTheBound) {
  EXPECT_EQ(run_softmax("cpu", "--shape 2x131072 --kernel zeros --no-time --atol 1e-2").code, 0);
  EXPECT_EQ(run_softmax("cpu", "--shape 2x100 --no-time --rtol 1e-12").code, 1);
}

class GpuPlantedFault : public ::testing::Test {
 protected:
  void SetUp() override {
    if (shared_backend("cuda") == nullptr) GTEST_SKIP() << "no cuda device";
  }
};

TEST_F(GpuPlantedFault, CodeThatCannotBeCapturedIsTimedAnotherWay) {
  for (const char* kernel : {"default-stream", "synchronising"}) {
    const Finished run =
        run_softmax("cuda", fmt::format("--shape 64x100 --kernel {} --baseline builtin", kernel));
    ASSERT_EQ(run.code, 0) << kernel << ": " << run.err;
    EXPECT_NE(run.first_case()["timing"]["clock"], "graph events");
  }
}

TEST_F(GpuPlantedFault, AnUnnoticedLaunchFailureIsAnError) {
  const Finished run = run_softmax("cuda", "--shape 64x100 --kernel failed-launch --baseline none");
  EXPECT_EQ(run.code, 4);
  EXPECT_THAT(run.err, HasSubstr("a launch failed"));
}

}  // namespace
}  // namespace opbench::test
