// Users' BANG C files on the simulator.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "app/user/bang_rewriter.hpp"
#include "tests/support/program.hpp"
#include "tests/support/refusal.hpp"

namespace opbench::test {
namespace {

using ::testing::HasSubstr;

Finished run_planted(const std::string& flags, const std::string& call) {
  return opbench(
      "softmax --backend mlu-sim --baseline none --json - --kernel "
      "tests/user_kernels/softmaxes.mlu " +
          flags,
      {"--call", call});
}

Finished by_rows(const std::string& fault) {
  return run_planted("--shape 10x64 --fill apart",
                     fmt::format("by_rows({}, x, y, rows, cols)", fault));
}

Finished by_clusters(const std::string& fault) {
  return run_planted("--shape 1x1024 --workspace 8",
                     fmt::format("by_clusters({}, x, y, workspace, cols, stream)", fault));
}

TEST(UserBang, RightKernelsPassAndAreNeverTimed) {
  for (const Finished& run : {by_rows("none"), by_clusters("none")}) {
    ASSERT_EQ(run.code, 0) << run.err;
    EXPECT_TRUE(run.first_case()["time_us"].is_null());
    EXPECT_EQ(run.first_case()["simulated"]["offchip_bytes"], run.first_case()["bytes"]);
    EXPECT_THAT(run.err, HasSubstr("on simulated MLU590"));
  }
}

TEST(UserBang, FaultsOfOneCoreAreNamed) {
  for (const auto& [fault, message] :
       {std::pair("no_sync_after_load", "a sync is missing: __bang_argmax reads"),
        std::pair("no_sync_before_store", "a sync is missing: __memcpy_async"),
        std::pair("copy_too_long", "overflows data"),
        std::pair("arrays_too_large", "NRAM overflows"),
        std::pair("wrong_direction", "wants GDRAM, but data is in NRAM"),
        std::pair("ragged_reduction", "a multiple of 128 bytes"),
        std::pair("one_maximum", "elements of y")}) {
    const Finished run = by_rows(fault);
    EXPECT_NE(run.code, 0) << fault;
    EXPECT_THAT(run.err, HasSubstr(message));
  }
}

TEST(UserBang, FaultsBetweenCoresAreNamed) {
  for (const auto& [fault, message] :
       {std::pair("memory_core_leaves",
                  "task 0 waits at __sync_cluster, but the memory core of cluster 0 has ended"),
        std::pair("memory_core_computes", "NRAM on the memory core"),
        std::pair("no_barrier", "elements of y"),
        std::pair("two_jobs", "512 of 1024 elements of y")}) {
    const Finished run = by_clusters(fault);
    EXPECT_NE(run.code, 0) << fault;
    EXPECT_THAT(run.err, HasSubstr(message));
  }
}

TEST(UserBang, CheckFindsTheExamplesLimitAndNothingElse) {
  const std::string line =
      "check softmax --backend mlu-sim --budget 1 --kernel examples/softmax.mlu";
  const Words call{"--call", "softmax(x, y, rows, cols, stream)"};
  EXPECT_THAT(opbench(line, call).out,
              HasSubstr("an overflow of on-chip memory when cols is over 4096"));
  const Finished within = opbench(line + " --assume cols<=4096", call);
  EXPECT_EQ(within.code, 0) << within.out;
}

// As cncc sees them, with real launches and __nram__.
TEST(UserBang, OurOwnSourcesRunAsAUsersFile) {
  const Finished run = opbench(
      "softmax --shape 9x50 --backend mlu-sim --kernel kernels/mlu/softmax.mlu -D OPBENCH_MLU=card "
      "--compiler-flags=-I.",
      {"--call",
       "opbench::mlu::card::softmax({opbench::Dtype::f32, false, x, y}, {rows, cols, 1, 4, 1, "
       "int(cols), 1, 1, 1, false, 2, 64}, nullptr, stream)"});
  EXPECT_EQ(run.code, 0) << run.out << run.err;
}

TEST(UserBang, AMissingIntrinsicOrCardIsNamed) {
  const Scratch scratch;
  const std::string file =
      scratch.write("odd.mlu", "__mlu_func__ void f(float* x) { __bang_rotate90(x, x, 1, 1); }\n");
  const Finished run =
      opbench("softmax --shape 4 --backend mlu-sim --call f(x)", {"--kernel", file});
  EXPECT_EQ(run.code, 2);
  EXPECT_THAT(run.err, ::testing::ContainsRegex("an intrinsic that is missing.*__bang_rotate90"));
  const Finished card = opbench("softmax --shape 4 --backend mlu:99");
  EXPECT_EQ(card.code, 4);
  EXPECT_THAT(card.err, ::testing::AnyOf(HasSubstr("Neuware SDK"), HasSubstr("no MLU"),
                                         HasSubstr("no mlu:99")));
}

TEST(CnnlStandIn, IsCalledWithWhatMakesTheRightResult) {
  for (const std::string flags :
       {"softmax --axis 0,1,2", "layer_norm --axis 1,2", "layer_norm --without gamma,beta"}) {
    const Finished run = planted(flags + " --shape 5x6x7 --backend mlu-sim --kernel cnnl");
    EXPECT_EQ(run.code, 0) << run.out << run.err;
  }
}

TEST(BangRewriter, LeavesTextAndOperatorsAloneAndKeepsTheLines) {
  const std::string untouched =
      "# 1 \"a<<<b.h\"\nf(\"<<< __nram__ \\\" <<<\", '\"', 1'000); operator<<<T>(a);\n";
  EXPECT_EQ(rewrite_bang(untouched), untouched);
  EXPECT_EQ(rewrite_bang("if (a) ::k<unsigned int, v<2>><<<d, t,\n q>>>(f(x), 1);"),
            "if (a) opbench_sim::launch(&__dso_handle,   d, t,\n q, [&] { :: k< unsigned int, v< "
            "2>>(f(x), 1); });");
  EXPECT_THAT(refusal([] { rewrite_bang("{ k<<<d, t, q"); }), HasSubstr(">>>"));
  EXPECT_THAT(refusal([] { rewrite_bang("{ __nram__ float a[2] = {1, 2}; }"); }),
              HasSubstr("initial value"));
}

}  // namespace
}  // namespace opbench::test
