#include <fmt/format.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "tests/support/backend_test.hpp"
#include "tests/support/program.hpp"
#include "tests/support/refusal.hpp"

namespace opbench::test {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;

std::vector<std::string> each(const nlohmann::json& run, const char* key) {
  std::vector<std::string> values;
  for (const auto& result : run.at("cases")) values.push_back(result.at(key));
  return values;
}

nlohmann::json read_json(const std::string& path) { return nlohmann::json::parse(read_text(path)); }

void wait_for_output(const Program& program, const std::string& text) {
  using namespace std::chrono_literals;
  for (int tries = 0; tries < 6000 && program.output_so_far().find(text) == std::string::npos;
       ++tries) {
    std::this_thread::sleep_for(10ms);
  }
}

using SweepFault = BackendTest;

TEST_P(SweepFault, ACrashFailsItsOwnCaseAlone) {
  const Finished run = planted(
      "softmax --shape 4x12..14 --kernel crash --baseline none --json - --backend " + GetParam());
  EXPECT_EQ(run.code, 4);
  EXPECT_THAT(each(run.json(), "status"), ElementsAre("pass", "error", "pass"));
}

TEST_P(SweepFault, SoDoesRunningOutOfMemory) {
  const Finished run =
      opbench("softmax --shape 4 --shape 1000000x1000000 --shape 5 --no-time --json - --backend " +
              GetParam());
  EXPECT_EQ(run.code, 4);
  EXPECT_THAT(each(run.json(), "status"), ElementsAre("pass", "error", "pass"));
}

OPBENCH_ON_EACH_BACKEND(SweepFault);

class Sweep : public ::testing::Test {
 protected:
  static constexpr const char* kQuick = " --backend cpu --no-time --baseline none";

  Finished run_shard(const std::string& shard, const std::string& shapes = "2x1..7") {
    return opbench(fmt::format("softmax --shape {} --shard {} {}", shapes, shard, kQuick),
                   {"--json", scratch.path("part{shard}.json")});
  }
  Finished merge(const std::vector<int>& shards) {
    Words paths;
    for (const int shard : shards) paths.push_back(scratch.path(fmt::format("part{}.json", shard)));
    return opbench("merge", paths);
  }

  Scratch scratch;
  std::string out = scratch.path("out.json");
};

TEST_F(Sweep, AHangOrARefusalFailsItsOwnCaseAlone) {
  for (const char* kernel : {"hang", "refuse"}) {
    const Finished run = planted(fmt::format(
        "softmax --shape 4x12..14 --kernel {} --timeout 2 --json - {}", kernel, kQuick));
    EXPECT_EQ(run.code, 4);
    EXPECT_THAT(each(run.json(), "status"), ElementsAre("pass", "error", "pass"));
  }
}

TEST_F(Sweep, AWrongResultOutranksAnError) {
  EXPECT_EQ(
      planted(std::string("softmax --shape 4x13 --kernel crash --kernel zeros") + kQuick).code, 1);
}

TEST_F(Sweep, FinishedCasesSurviveAKillAndTheEarlierFileIsUntouched) {
  for (const int signal : {SIGKILL, SIGINT}) {
    scratch.write("out.json", "earlier");
    const Words arguments =
        words(std::string("softmax --shape 4x11..14 --kernel hang") + kQuick, {"--json", out});
    Program stuck("opbench_planted", arguments);
    wait_for_output(stuck, "2/4");
    EXPECT_THAT(Program("opbench_planted", arguments).wait().err,
                HasSubstr("another run is writing"));
    kill(stuck.id(), signal);
    EXPECT_EQ(stuck.wait().code, -signal);
    EXPECT_EQ(read_text(out), "earlier");
    scratch.write("out.json.partial", read_text(out + ".partial") + R"({"key": "cut sho)");

    Words again = arguments;
    again.emplace_back("--resume");
    const Finished resumed = Program("opbench_planted", again, {"PLANTED_CURED=1"}).wait();
    EXPECT_EQ(resumed.code, 0) << resumed.err;
    EXPECT_THAT(resumed.out, HasSubstr("2 of 4 cases are done"));
    EXPECT_THAT(resumed.out, Not(HasSubstr("PASS     softmax/4x12")));
    EXPECT_THAT(each(read_json(out), "status"), ElementsAre("pass", "pass", "pass", "pass"));
    EXPECT_FALSE(fs::exists(out + ".partial"));
  }
}

TEST_F(Sweep, ResumeRunsChangedCasesAgainAndAFreshStartKeepsTheJournal) {
  const std::string line = std::string("softmax --shape 4x11..13 --kernel hang") + kQuick;
  const auto interrupt = [&] {
    Program stuck("opbench_planted", words(line, {"--json", out}));
    wait_for_output(stuck, "2/3");
    kill(stuck.id(), SIGKILL);
    stuck.wait();
  };
  const auto finish = [&](const std::string& flags) {
    return Program("opbench_planted", words(line + flags, {"--json", out}), {"PLANTED_CURED=1"})
        .wait()
        .out;
  };
  interrupt();
  EXPECT_THAT(finish(" --resume --rtol 0.1"), HasSubstr("0 of 3 cases are done"));
  interrupt();
  EXPECT_THAT(finish(""), HasSubstr("Starting afresh"));
  EXPECT_THAT(read_text(out + ".partial.old"), HasSubstr("4x12"));
}

TEST_F(Sweep, FailedRunsDoNotCostTheLastGoodFile) {
  ASSERT_EQ(opbench(std::string("softmax --shape 4") + kQuick, {"--json", out}).code, 0);
  const std::string good = read_text(out);
  for (int run = 0; run < 2; ++run) {
    EXPECT_EQ(opbench("softmax --shape 4 --backend mlu", {"--json", out}).code, 4);
    EXPECT_THAT(each(read_json(out), "status"), ElementsAre("error"));
    EXPECT_EQ(read_text(out + ".before-failure"), good);
  }
  ASSERT_EQ(opbench(std::string("softmax --shape 4") + kQuick, {"--json", out}).code, 0);
  EXPECT_FALSE(fs::exists(out + ".before-failure"));
}

TEST_F(Sweep, FilterAndDryRun) {
  const std::string line = "softmax --shape 8x1..3 --dtype f32,bf16 --backend cpu --dry-run";
  EXPECT_EQ(opbench(line + " --filter x2/*BF16 --filter 8x3/f32").out,
            "softmax/8x2/bf16/cpu/axis=1\nsoftmax/8x3/f32/cpu/axis=1\n");
  EXPECT_EQ(opbench(line + " --filter nothing").code, 4);
  EXPECT_EQ(opbench("--config", {scratch.write("empty.json", "[]")}).code, 4);
}

TEST_F(Sweep, NothingRunsIfAnyCaseIsInvalid) {
  const Finished run =
      opbench("softmax --shape 4x4 --shape 4 --axis 1", {"--save", scratch.path("saved")});
  EXPECT_EQ(run.code, 2);
  EXPECT_FALSE(fs::exists(scratch.path("saved")));
}

TEST_F(Sweep, EachCaseSavesToItsOwnFolder) {
  ASSERT_EQ(
      opbench(std::string("softmax --shape 3..4") + kQuick, {"--save", scratch.path("saved")}).code,
      0);
  EXPECT_TRUE(fs::exists(scratch.path("saved/softmax-3-f32-cpu-axis=0/y.npy")));
  EXPECT_TRUE(fs::exists(scratch.path("saved/softmax-4-f32-cpu-axis=0/y.npy")));
}

TEST_F(Sweep, ShardsMergeIntoTheWholeSweepInOrder) {
  const auto whole = opbench(std::string("softmax --shape 2x1..7 --json -") + kQuick).json();
  for (const char* shard : {"0/3", "1/3", "2/3", "3/3"}) ASSERT_EQ(run_shard(shard).code, 0);
  EXPECT_EQ(merge({2, 0, 1}).json(), whole);
  EXPECT_EQ(merge({1, 2, 3}).json(), whole);

  EXPECT_THAT(merge({0, 2}).err, HasSubstr("shard 1 of 3 is missing"));
  EXPECT_THAT(merge({0, 1, 2, 3}).err, HasSubstr("both have the case"));
  run_shard("1/3", "3x1..7");
  EXPECT_THAT(merge({0, 1, 2}).err, HasSubstr("not a shard of the same sweep"));
  EXPECT_EQ(merge({0, 1, 2}).code, 2);
}

TEST_F(Sweep, AShardMayBeEmpty) {
  for (const char* shard : {"0/3", "1/3", "2/3"}) ASSERT_EQ(run_shard(shard, "2x1..2").code, 0);
  EXPECT_EQ(merge({0, 1, 2}).json()["cases"].size(), 2);
  EXPECT_THAT(merge({0, 1}).err, HasSubstr("shard 2 of 3 is missing"));
}

TEST_F(Sweep, ShardAutoReadsTheSchedulersRank) {
  const Words arguments = words("softmax --shape 1..6 --backend cpu --shard auto --dry-run");
  for (const char* variables :
       {"SLURM_PROCID=4 SLURM_NTASKS=6", "PMI_RANK=4 PMI_SIZE=6",
        "OMPI_COMM_WORLD_RANK=4 OMPI_COMM_WORLD_SIZE=6 SLURM_PROCID=0 SLURM_NTASKS=2",
        "SLURM_ARRAY_TASK_ID=5 SLURM_ARRAY_TASK_MIN=1 SLURM_ARRAY_TASK_COUNT=6",
        "SLURM_ARRAY_TASK_ID=1 SLURM_ARRAY_TASK_COUNT=2 SLURM_PROCID=1 SLURM_NTASKS=3"}) {
    EXPECT_EQ(Program("opbench", arguments, words(variables)).wait().out,
              "softmax/5/f32/cpu/axis=0\n")
        << variables;
  }
  const Finished clash =
      Program("opbench", words("softmax --shape 1..6 --shard auto", {"--json", out}),
              {"PMI_RANK=0", "PMI_SIZE=2"})
          .wait();
  EXPECT_THAT(clash.err, HasSubstr("put {shard} in the name"));
}

// The planted program has three pretend "mlu" devices, which are the host under other names.
TEST_F(Sweep, AllDevicesShareTheCases) {
  const Finished run = planted(
      "softmax --shape 4x10..20 --backend mlu:all --kernel crash --baseline none --no-time --json "
      "-");
  EXPECT_EQ(run.code, 4);
  const auto statuses = each(run.json(), "status");
  EXPECT_EQ(std::ranges::count(statuses, "pass"), 10);
  EXPECT_EQ(statuses.at(3), "error");
  for (const char* device : {"mlu:0 ", "mlu:1 ", "mlu:2 "}) {
    EXPECT_THAT(each(run.json(), "reproduce"), ::testing::Contains(HasSubstr(device)));
  }
}

}  // namespace
}  // namespace opbench::test
