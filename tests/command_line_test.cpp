#include <fmt/format.h>
#include <sys/resource.h>

#include "app/data/npy.hpp"
#include "tests/support/backend_test.hpp"
#include "tests/support/program.hpp"
#include "tests/support/refusal.hpp"

namespace opbench::test {
namespace {

void expect_one_line(const Finished& run, int code, const std::string& message) {
  EXPECT_EQ(run.code, code) << run.err;
  EXPECT_EQ(run.out, "");
  EXPECT_THAT(run.err, HasSubstr(message));
  EXPECT_EQ(std::ranges::count(run.err, '\n'), 1) << run.err;
}

using MainJob = BackendTest;

TEST_P(MainJob, GivesAVerdictTimesAndAResultFile) {
  const Finished run =
      opbench("softmax --shape 70x120x24 --axis -2 --json - --device " + GetParam());
  ASSERT_EQ(run.code, 0) << run.err;
  EXPECT_EQ(run.json()["format"], 1);
  EXPECT_NE(run.json()["environment"]["device"], "");
  const auto result = run.first_case();
  EXPECT_EQ(result["id"], fmt::format("softmax/70x120x24/f32/{}/axis=1", GetParam()));
  EXPECT_EQ(result["shape"], nlohmann::json({70, 120, 24}));
  EXPECT_EQ(result["attributes"]["axis"], 1);
  EXPECT_EQ(result["status"], "pass");
  for (const char* key : {"max_abs_error", "max_rel_error", "error_ratio", "time_us", "floor_us"}) {
    EXPECT_GT(result[key], 0) << key;
  }
  EXPECT_EQ(result.contains("arithmetic_us"), GetParam() == "cpu");
  EXPECT_GE(result["samples_us"].size(), 3);
  EXPECT_EQ(result["baselines"][0]["name"], GetParam() == "cpu" ? "eigen" : "cudnn");
  EXPECT_THAT(run.err, HasSubstr("PASS"));

  const std::string reproduce = result["reproduce"];
  const Finished again = opbench(reproduce.substr(reproduce.find(' ')) + " --json - --no-time");
  EXPECT_EQ(again.first_case()["max_abs_error"], result["max_abs_error"]);
  EXPECT_TRUE(again.first_case()["time_us"].is_null());
}

TEST_P(MainJob, TheDefaultBaselineIsRightInEveryForm) {
  const Finished run = opbench(
      "softmax,log_softmax --shape 9x33x40 --axis 0..2 --dtype f32,f16,bf16 "
      "--no-time --json - --backend " +
      GetParam());
  const auto cases = run.json()["cases"];
  ASSERT_EQ(cases.size(), 18);
  for (const auto& result : cases) {
    if (result["baselines"][0]["status"] == "unavailable") GTEST_SKIP() << result["baselines"][0];
    EXPECT_EQ(result["baselines"][0]["status"], "pass") << result;
  }
}

TEST_P(MainJob, AHotCacheUsesOneSetOfBuffers) {
  const auto timing = opbench("softmax --shape 64x64 --cache hot --json - --backend " + GetParam())
                          .first_case()["timing"];
  EXPECT_EQ(timing["cache"], "hot");
  EXPECT_EQ(timing["buffer_sets"], 1);
}

TEST_P(MainJob, ACaseTooBigIsRefusedBeforeItIsAllocated) {
  expect_one_line(opbench("softmax --shape 1000000x1000000 --backend " + GetParam()), 4,
                  "memory: the case needs ");
}

OPBENCH_ON_EACH_BACKEND(MainJob);

TEST(CommandLine, BadUsageGetsOneLineAndExitCode2) {
  for (const auto& [line, message] : std::vector<std::pair<const char*, const char*>>{
           {"sofmax --shape 4", "unknown operator 'sofmax'; did you mean 'softmax'?"},
           {"softmax --shap 4", "unknown flag '--shap'; did you mean '--shape'?"},
           {"softmax", "needs a shape"},
           {"--shape 4", "no operator given"},
           {"softmax --shape 4x", "malformed"},
           {"softmax --shape 4 4", "unexpected argument '4'"},
           {"softmax --shape 4x4 --axis 2", "axis 2 is out of range for shape 4x4; use -2 to 1"},
           {"softmax --shape 4x0", "axis of length 0"},
           {"softmax --shape 4 --dtype bf61", "did you mean 'bf16'?"},
           {"softmax --shape 4 --backend gpu", "unknown backend 'gpu'"},
           {"softmax --shape 4 --baseline cudn", "did you mean 'cudnn'?"},
           {"softmax --shape 4 --input y=a.npy", "unknown input of softmax 'y'"},
           {"softmax --shape 4 --input x=tests/data/npy/f4.npy", "which cannot fill 4"},
           {"softmax --dtype f16 --input x=tests/data/npy/large_values.npy", "beyond the range"},
           {"softmax --shape 4 --timeout 0", "timeout must be above 0"},
           {"softmax --shape 4 --json no/such/folder.json", "cannot write"},
           {"softmax --shape 4 --json - --csv -", "two reports"},
           {"softmax --shape", "--shape"},
           {"list sofmax", "did you mean 'softmax'?"}}) {
    expect_one_line(opbench(line), 2, message);
  }
}

TEST(CommandLine, AMissingDeviceIsExitCode4) {
  expect_one_line(opbench("softmax --shape 4 --backend mlu"), 4, "no mlu backend");
  const Words arguments = words("softmax --shape 4 --backend cuda");
  expect_one_line(Program("opbench", arguments, {"CUDA_VISIBLE_DEVICES="}).wait(), 4, "no ");
}

TEST(CommandLine, AutoFallsBackToTheCpuAndSaysSo) {
  const Finished run =
      Program("opbench", words("softmax --shape 4 --no-time"), {"CUDA_VISIBLE_DEVICES="}).wait();
  EXPECT_EQ(run.code, 0);
  EXPECT_THAT(run.out, HasSubstr("softmax/4/f32/cpu/axis=0 on "));
}

TEST(CommandLine, ARequestedBaselineThatCannotRunIsNotSkippedQuietly) {
  const Finished run = opbench("softmax --shape 4 --backend cpu --baseline cudnn --no-time");
  EXPECT_EQ(run.code, 4);
  EXPECT_THAT(run.out, HasSubstr("no cudnn for softmax on cpu"));
}

TEST(CommandLine, ColourOnlyWhenAskedForOrOnATerminal) {
  EXPECT_THAT(opbench("softmax --shape 4 --no-time").out, Not(HasSubstr("\x1b")));
  EXPECT_THAT(opbench("softmax --shape 4 --no-time --color always").out, HasSubstr("\x1b[32mPASS"));
}

TEST(CommandLine, ListHelpAndVersion) {
  EXPECT_THAT(opbench("list").out, ::testing::ContainsRegex("log_softmax +f32 f16 bf16 +--axis"));
  EXPECT_THAT(opbench("list softmax").out, ::testing::ContainsRegex("cpu +builtin eigen"));
  EXPECT_THAT(opbench("--help").out, HasSubstr("opbench softmax --shape 700x1200x24 --axis 1"));
  EXPECT_THAT(opbench("--version").out, ::testing::StartsWith("opbench 0."));
}

TEST(CommandLine, SavedTensorsLoadAgain) {
  const Scratch scratch;
  const Finished first =
      opbench("softmax --shape 3x50 --dtype bf16 --no-time --json - --save", {scratch.path("out")});
  ASSERT_EQ(first.code, 0) << first.err;
  EXPECT_EQ(read_npy_header(scratch.path("out/y.npy")).type, "f4");
  EXPECT_EQ(read_npy_header(scratch.path("out/y.ref.npy")).type, "f8");

  const std::string input = "x=" + scratch.path("out/x.npy");
  const Finished again = opbench("softmax --dtype bf16 --no-time --json - --input", {input});
  EXPECT_EQ(again.first_case()["shape"], nlohmann::json({3, 50}));
  EXPECT_EQ(again.first_case()["max_abs_error"], first.first_case()["max_abs_error"]);

  const HostTensor y({{3, 50}, Dtype::f32});
  const HostTensor reference({{3, 50}, Dtype::f32});
  read_npy(scratch.path("out/y.npy"), y);
  read_npy(scratch.path("out/y.ref.npy"), reference);
  for (int i = 0; i < 150; ++i) EXPECT_NEAR(y.at(i) / reference.at(i), 1, 0.004);

  expect_one_line(opbench("softmax --input", {input, "--save", scratch.path("out/.")}), 2,
                  "would overwrite the input");
  expect_one_line(opbench("softmax --input", {input, "--json", scratch.path("out/x.npy")}), 2,
                  "would overwrite the input");
}

TEST(CommandLine, HostMemoryStaysWithinThreeTimesTheTensors) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the sanitizer keeps freed memory";
#endif
  constexpr double kTensorBytes = 2 * 4 * 40e6;
  ASSERT_EQ(opbench("softmax --shape 40000000 --backend cpu --baseline none --no-time").code, 0);
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  EXPECT_LT(1024.0 * static_cast<double>(usage.ru_maxrss), 3 * kTensorBytes);
}

}  // namespace
}  // namespace opbench::test
