// These use the Python that OPBENCH_TEST_PYTHON names, or python3, and skip if it has no PyTorch.

#include <fmt/format.h>

#include <cstdlib>

#include "tests/support/backend_test.hpp"
#include "tests/support/program.hpp"
#include "tests/support/refusal.hpp"

namespace opbench::test {
namespace {

class Python : public BackendTest {
 protected:
  static Finished run(const std::string& flags) {
    const char* chosen = std::getenv("OPBENCH_TEST_PYTHON");
    return opbench(fmt::format("{} --json - --backend {}", flags, GetParam()),
                   {"--python", chosen == nullptr ? "python3" : chosen});
  }

  static std::string file(const std::string& function) {
    return " --kernel tests/user_kernels/kernels.py" + function;
  }

  void SetUp() override {
    BackendTest::SetUp();
    if (IsSkipped() || std::getenv("OPBENCH_TEST_PYTHON") != nullptr) return;
    const Finished trial = run("softmax --shape 1 --kernel torch --baseline none --no-time");
    if (trial.code != 0) GTEST_SKIP() << trial.err;
  }
};

TEST_P(Python, TorchIsABaselineLikeAnyOther) {
  const Finished sweep =
      run("softmax,log_softmax --shape 9x33x40 --axis 1,2 --dtype f32,bf16 --baseline torch");
  ASSERT_EQ(sweep.code, 0) << sweep.err;
  EXPECT_TRUE(sweep.json()["environment"]["libraries"].contains("torch"));
  const auto cases = sweep.json()["cases"];
  for (const auto& result : cases) EXPECT_GT(result["baselines"][0]["time_us"], 0) << result["id"];
  EXPECT_EQ(cases[0]["baselines"][0]["status"], "pass");
  EXPECT_EQ(cases[0]["timing"]["clock"], GetParam() == "cpu" ? "host clock" : "graph events");
}

TEST_P(Python, TorchAgreesWithTheLayerNorms) {
  const Finished sweep =
      run("layer_norm,add_layer_norm,deep_norm --shape 9x33x40 --axis 1,2 --kernel torch "
          "--baseline none --no-time");
  EXPECT_EQ(sweep.code, 0) << sweep.err;
  EXPECT_EQ(sweep.json()["cases"].size(), 6);
}

TEST_P(Python, FunctionsAndModelsAreCalledAsTheirSignaturesAsk) {
  const Finished sweep = run("softmax --shape 6x50 --misalign y=1 --baseline none" + file("") +
                             file(":softmax") + file(":into_output"));
  EXPECT_EQ(sweep.code, 0) << sweep.err;
  EXPECT_EQ(run("softmax --shape 6x50 --axis 0 --no-time" + file(":softmax")).code, 0);
  EXPECT_THAT(run("softmax --shape 6x50 --baseline none -D chunks=1,2" + file(":into_output")).err,
              HasSubstr("  2) chunks="));
}

TEST_P(Python, WrongOnesAreRejected) {
  std::string line = "softmax --shape 16x500 --baseline torch";
  const std::vector<std::pair<std::string, std::string>> faults{
      {"recycles_memory", "elements of y"}, {"through_half", "elements of y wrong"},
      {"in_place", "changed the input"},    {"remembers_by_address", "elements of y wrong"},
      {"wrong_dtype", "torch.float64"},     {"raises", "ValueError: no such luck"},
      {"absent", "defines no absent"}};
  for (const auto& [function, message] : faults) line += file(":" + function);
  const auto cases = run(line).json()["cases"];
  ASSERT_EQ(cases.size(), faults.size());
  for (std::size_t i = 0; i < faults.size(); ++i) {
    EXPECT_THAT(cases[i]["message"].get<std::string>(), HasSubstr(faults[i].second))
        << faults[i].first;
  }
}

OPBENCH_ON_EACH_BACKEND(Python);

TEST(NoPython, CostsOnlyTheBaselineThatNeedsIt) {
  const Finished run = opbench(
      "softmax --shape 4 --backend cpu --no-time --baseline torch --python no-such-python --json "
      "-");
  EXPECT_EQ(run.code, 4);
  EXPECT_EQ(run.first_case()["status"], "pass");
  EXPECT_THAT(run.err, HasSubstr("cannot find the program 'no-such-python'"));
}

}  // namespace
}  // namespace opbench::test
