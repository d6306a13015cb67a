#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/support/program.hpp"

namespace opbench::test {
namespace {

using ::testing::HasSubstr;

Finished run_users(const std::string& flags, const std::string& variant) {
  return opbench(
      flags + " --kernel tests/user_kernels/attention.cpp",
      {"--call",
       fmt::format("attend({}, q, k, v, y, batch, heads, q_len, head_dim, scale)", variant)});
}

TEST(UserAttention, IsToldTheScaleThatItsShapeImplies) {
  const Finished run = run_users("attention --shape 2x3x50x16 --json -", "exact");
  ASSERT_EQ(run.code, 0) << run.err;
  EXPECT_EQ(run.first_case()["id"], "attention/2x3x50x16/f32/cpu/kernel=attention.cpp");
  EXPECT_EQ(run.first_case()["attributes"]["scale"], 0.25);
  EXPECT_EQ(run.first_case()["flops"], 4 * 6 * 50 * 50 * 16);
  EXPECT_THAT(run.err, HasSubstr("TFLOP/s"));
}

TEST(UserAttention, CheckFindsEachFaultAndNoneInTheRightOne) {
  const Finished right = run_users("check attention --budget 1", "exact");
  EXPECT_EQ(right.code, 0) << right.out;
  for (const auto& [variant, cause] :
       {std::pair("maximum_starts_at_zero", "the maximum may start at 0"),
        std::pair("padding_gets_weight", "q_len is a multiple of 16"),
        std::pair("first_sample_only", "batch is over 1")}) {
    const Finished run = run_users("check attention --budget 1", variant);
    EXPECT_EQ(run.code, 1) << variant;
    EXPECT_THAT(run.out, HasSubstr(cause));
  }
}

TEST(AttentionFiles, GiveTheSizesAndTheMask) {
  const Scratch scratch;
  for (const std::string mask : {"bool", "additive"}) {
    const std::string folder = scratch.path(mask);
    const std::string line = "attention --backend cpu --no-time --json -";
    const Finished first =
        opbench(line + " --shape 2x4x5x8 --kv-heads 2 --kv-len 9 --v-dim 3 --mask-shape B11S",
                {"--mask-type", mask, "--save", folder});
    ASSERT_EQ(first.code, 0) << first.err;
    Words inputs;
    for (const char* name : {"q", "k", "v", "mask"})
      inputs.insert(inputs.end(), {"--input", fmt::format("{0}={1}/{0}.npy", name, folder)});
    const Finished second = opbench(line, inputs);
    ASSERT_EQ(second.code, 0) << second.err;
    for (const char* key : {"attributes", "max_abs_error"})
      EXPECT_EQ(second.first_case()[key], first.first_case()[key]);
  }
}

}  // namespace
}  // namespace opbench::test
