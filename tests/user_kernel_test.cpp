#include <fmt/format.h>

#include <filesystem>

#include "app/run/buffer_sets.hpp"
#include "app/system/process.hpp"
#include "tests/support/backend_test.hpp"
#include "tests/support/program.hpp"
#include "tests/support/refusal.hpp"

namespace opbench::test {
namespace {

Finished with_kernel(const std::string& flags, const std::string& file, const std::string& call) {
  return opbench(flags + " --json -", {"--kernel", file, "--call", call});
}

struct Planted {
  const char* call;
  const char* flags;
  int code;
  const char* message;
};

void PrintTo(const Planted& kernel, std::ostream* out) { *out << kernel.call; }

void expect_rejected(const std::string& file, const Planted& kernel) {
  const Finished run = with_kernel(kernel.flags, "tests/user_kernels/" + file, kernel.call);
  EXPECT_EQ(run.code, kernel.code) << kernel.call << "\n" << run.err;
  EXPECT_THAT(run.err, HasSubstr(kernel.message)) << kernel.call;
}

constexpr const char* kRun = "softmax --shape 64x1000 --baseline none";
constexpr const char* kLongRun = "softmax --shape 2x131072 --baseline none";
constexpr const char* kCheck = "check softmax --budget 3";

using WrongKernel = ::testing::TestWithParam<Planted>;
TEST_P(WrongKernel, IsRejected) { expect_rejected("wrong.cpp", GetParam()); }

INSTANTIATE_TEST_SUITE_P(
    Cpu, WrongKernel,
    ::testing::Values(
        Planted{"all_zeros(y, numel)", kLongRun, 1, "wrong: all of them"},
        Planted{"one_over_n(y, rows, cols)", kLongRun, 1, "elements of y wrong"},
        Planted{"repeats_a_row(x, y, rows, cols)", kRun, 1, "[63, "},
        Planted{"one_element_off(x, y, rows, cols)", kRun, 1, "a single element"},
        Planted{"half_precision(x, y, rows, cols)", kRun, 1, "elements of y wrong"},
        Planted{"right(x, y, rows - 1, cols)", kRun, 1, "never written: all of row 63"},
        Planted{"uses_the_input_as_scratch(x, y, rows, cols)", kRun, 1, "changed the input x"},
        Planted{"keeps_a_header(x, y, rows, cols)", kRun, 1, "wrote before the start of y"},
        Planted{"masks_by_multiplying(x, y, rows, cols)", kRun, 1, "NaN: the last element"},
        Planted{"sometimes_stale(x, y, rows, cols)", kRun, 1, "in a timed run"},
        Planted{"works_ahead(x, y, rows, cols)", kRun, 1, "in a timed run"},
        Planted{"on_a_thread(x, y, rows, cols)", kRun, 1, "WRONG"},
        Planted{"only_once(x, y, rows, cols)", kRun, 1, "never written"},
        Planted{"remembers_by_address(x, y, rows, cols)", kRun, 1, "elements of y wrong"},
        Planted{"drops_the_tail(x, y, rows, cols)", kCheck, 1, "unless cols is a multiple of 4"},
        Planted{"pads_each_row(x, y, rows, cols)", kCheck, 1,
                "a write out of bounds unless cols is a multiple of 8"},
        Planted{"normalises_each_block(x, y, rows, cols)", kCheck, 1, "when cols is over 1024"},
        Planted{"forgets_the_maximum(x, y, rows, cols)", kCheck, 1, "is the maximum subtracted?"},
        Planted{"needs_alignment(x, y, rows, cols)", kCheck, 1, "it needs aligned pointers"},
        Planted{"sometimes_stale(x, y, rows, cols)", kCheck, 1, "a race"},
        Planted{"aborts_on_wide_rows(x, y, rows, cols)", kCheck, 4,
                "a crash when cols is over 512"},
        Planted{"waits_forever(x, y, rows, cols)", "check softmax --budget 1 --timeout 1", 4,
                "a hang"}));

TEST(CheckForHangs, CountsOnlyTheTimeOfOneCall) {
  const Finished run =
      with_kernel("check softmax --shape 4x8 --budget 0.001 --timeout 1",
                  "tests/user_kernels/wrong.cpp", "starts_slowly(x, y, rows, cols)");
  EXPECT_EQ(run.code, 0) << run.err;
}

Finished run_norm(const std::string& variant, const std::string& flags) {
  return with_kernel("add_layer_norm --without bias --baseline none --no-time " + flags,
                     "tests/user_kernels/norms.cpp",
                     fmt::format("norm({}, x1, x2, gamma, beta, y, rows, cols, eps)", variant));
}

TEST(UserNorm, MayKeepIntermediatesIn16Bits) {
  for (const char* variant : {"exact", "rounds_to_16_bits"}) {
    const Finished run = run_norm(
        variant, "--shape 16x8..4096*8 --dtype f32,f16,bf16 --fill normal,wide,small,offset,apart");
    EXPECT_EQ(run.code, 0) << variant << run.err;
  }
}

TEST(UserNorm, DeparturesFromTheFormulaAreCaught) {
  for (const auto& [variant, fill] :
       {std::pair("eps_outside_root", "small"), std::pair("sample_variance", "normal"),
        std::pair("cancels", "offset"), std::pair("ignores_gamma", "normal")}) {
    const Finished run = run_norm(variant, fmt::format("--shape 16x1024 --fill {}", fill));
    EXPECT_EQ(run.code, 1) << variant << run.err;
  }
}

TEST(UserNorm, CheckTriesEachFillHoweverShortItsBudget) {
  const Finished run = with_kernel("check add_layer_norm --without bias --budget 0.001",
                                   "tests/user_kernels/norms.cpp",
                                   "norm(cancels, x1, x2, gamma, beta, y, rows, cols, eps)");
  EXPECT_THAT(run.err, HasSubstr("the variance may cancel"));
}

Finished run_quantiser(const std::string& variant, bool dynamic, const std::string& flags) {
  return with_kernel(
      (dynamic ? "add_rms_norm_dynamic_quant " : "add_rms_norm_quant --without zero_point ") +
          flags + " --baseline none --no-time",
      "tests/user_kernels/quantisers.cpp",
      fmt::format("quantise({}, x1, x2, gamma, beta, {}, rows, cols, eps)", variant,
                  dynamic ? "smooth, q, out_scale" : "scale, q, nullptr"));
}

TEST(UserQuantiser, MayKeepIntermediatesIn16Bits) {
  for (const bool dynamic : {false, true}) {
    const Finished run = run_quantiser(
        "rounds_to_16_bits", dynamic,
        "--shape 64x8..4096*8 --dtype f32,f16,bf16 --fill normal,wide,small,offset,apart");
    EXPECT_EQ(run.code, 0) << run.err;
  }
}

TEST(UserQuantiser, WrongCodesAreCaughtEvenInBf16) {
  for (const auto& [variant, message] :
       {std::pair("truncates", "elements of q wrong"),
        std::pair("symmetric", "is -127, expected -128"), std::pair("wraps", "elements of q wrong"),
        std::pair("skips_last", "q never written")}) {
    const Finished run = run_quantiser(variant, false, "--shape 16x1024 --dtype bf16");
    EXPECT_EQ(run.code, 1) << variant << run.err;
    EXPECT_THAT(run.out + run.err, HasSubstr(message));
  }
  EXPECT_EQ(run_quantiser("truncates", true, "--shape 16x1024 --dtype bf16").code, 1);
}

class GpuUserKernel : public ::testing::TestWithParam<Planted> {
 protected:
  void SetUp() override {
    if (shared_backend("cuda") == nullptr) GTEST_SKIP() << "no cuda device";
  }
};

TEST_P(GpuUserKernel, AWrongOneIsRejected) { expect_rejected("wrong.cu", GetParam()); }

INSTANTIATE_TEST_SUITE_P(
    Gpu, GpuUserKernel,
    ::testing::Values(
        Planted{"on_another_stream(x, y, rows, cols, stream)", kRun, 1,
                "by another stream or thread"},
        Planted{"pins_the_input(x, y, rows, cols, stream)", kRun, 1, "L2 cache pinned"},
        Planted{"rows_kernel<<<rows, 2048, 0, stream>>>(x, y, cols)", kRun, 4, "a launch failed"},
        Planted{"rows_kernel<<<rows, 1, 0, stream>>>(x, y - 1000000000000, cols)", kRun, 4,
                "illegal"},
        Planted{"waits_for_a_flag<<<1, 1>>>(y)", "softmax --shape 4 --baseline none --timeout 8", 4,
                "timed out"},
        Planted{"unsynchronised<<<rows, 1024, 0, stream>>>(x, y, cols)",
                "check softmax --assume cols>=1024", 1, "WRONG"},
        Planted{"missing_barrier<<<rows, 1024, 0, stream>>>(x, y, cols)",
                "check softmax --assume cols<=1024 --budget 0.2 --sanitize", 1, "racecheck"},
        Planted{"rows_on_y<<<dim3(1, rows), 1, 0, stream>>>(x, y, cols)",
                "check softmax --assume cols<=4", 4, "rows is over 65535"},
        Planted{"peeks_ahead<<<rows, 1, 0, stream>>>(x, y, cols)",
                "check softmax --budget 0.1 --sanitize", 1, "memcheck"}));

TEST_F(GpuUserKernel, DefaultStreamsAndSynchronisingAreTimedByDeviceActivity) {
  for (const char* call :
       {"tree<<<rows, 256>>>(x, y, cols)", "checked_and_synchronous(x, y, rows, cols, stream)"}) {
    const Finished run =
        with_kernel("softmax --shape 4096x1024", "tests/user_kernels/right.cu", call);
    ASSERT_EQ(run.code, 0) << run.err;
    EXPECT_EQ(run.first_case()["timing"]["clock"], "device activity");
    EXPECT_THAT(run.err, Not(HasSubstr("captur")));
  }
}

TEST_F(GpuUserKernel, TheExamplesAreAsTheySay) {
  const Finished right =
      with_kernel("check softmax --budget 2 --dtype f32,bf16", "examples/softmax.cu",
                  "softmax<<<rows, BLOCK, 0, stream>>>(x, y, cols)");
  EXPECT_EQ(right.code, 0) << right.err;
  const Finished wrong =
      with_kernel("check softmax --budget 2 --assume cols<=1024,cols%4==0,aligned",
                  "examples/subtly_wrong.cu", "my_softmax(x, y, rows, cols, stream)");
  EXPECT_THAT(wrong.err, HasSubstr("the maximum may start at 0"));
}

class UserKernel : public ::testing::Test {
 protected:
  static constexpr const char* kQuick = "softmax --shape 8x100 --no-time --baseline none";
  static constexpr const char* kRight = "tests/user_kernels/right.cpp";

  Scratch scratch;
};

TEST_F(UserKernel, RightOnesOfEveryStylePassOnRandomCases) {
  for (const char* name : {"sequential", "online", "base_two_in_place"}) {
    const Finished run = with_kernel(
        "softmax --shape 3x1..40000*7 --dtype f32,f16,bf16 --fill normal,uniform,wide,offset "
        "--no-time --baseline none",
        kRight, fmt::format("{}(x, y, rows, cols)", name));
    EXPECT_EQ(run.code, 0) << name << run.err;
  }
}

TEST_F(UserKernel, IsTimedBesideOursByDefault) {
  const Finished run = with_kernel("softmax --shape 7x120x24 --axis 1", "examples/softmax.cpp",
                                   "softmax(x, y, outer, dim, inner)");
  ASSERT_EQ(run.code, 0) << run.err;
  EXPECT_EQ(run.first_case()["id"], "softmax/7x120x24/f32/cpu/axis=1/kernel=softmax.cpp");
  EXPECT_EQ(run.first_case()["baselines"][0]["name"], "builtin");
  EXPECT_GT(run.first_case()["baselines"][1]["time_us"], 0);
}

TEST_F(UserKernel, ItsMainAndMacrosAreSetAsideAndAnEditedHeaderIsNoticed) {
  scratch.write("a b/row.hpp", read_text("tests/user_kernels/row.hpp"));
  scratch.write("a b/scale.hpp", "constexpr int kRows = 8;");
  const std::string file = scratch.write("a b/mine.cpp", R"(#include "row.hpp"
#include "scale.hpp"
#define cols 7
#define T double
void only_in_main();
void run(float* a, float* b, long n) { for (int i = 0; i < kRows; ++i) softmax_row(a + i * n, b + i * n, n); }
int main() { only_in_main(); })");
  EXPECT_EQ(with_kernel(kQuick, file, "run(x, y, cols);").code, 0);
  scratch.write("a b/scale.hpp", "constexpr int kRows = 7;");
  EXPECT_EQ(with_kernel(kQuick, file, "run(x, y, cols);").code, 1);
}

TEST_F(UserKernel, IsCompiledOnceForAllShapesAndRuns) {
  const std::string log = scratch.path("log");
  const std::string compiler =
      scratch.write("cxx", fmt::format("#!/bin/sh\necho >>'{}'\nexec c++ \"$@\"\n", log));
  std::filesystem::permissions(compiler, std::filesystem::perms::owner_all);
  const Words arguments = words("softmax --shape 2x3..5 --no-time",
                                {"--kernel", kRight, "--call", "online(x, y, rows, cols)"});
  for (int run = 0; run < 2; ++run)
    EXPECT_EQ(Program("opbench", arguments, {"CXX=" + compiler}).wait().code, 0);
  EXPECT_EQ(read_text(log), "\n");
}

TEST_F(UserKernel, MistakesAreNamedWhereTheyAre) {
  const Finished broken =
      with_kernel(kQuick, scratch.write("broken.cpp", "\nint f() { return oops; }"), "f()");
  EXPECT_EQ(broken.code, 2);
  EXPECT_THAT(broken.err, ::testing::ContainsRegex("opbench: .*broken.cpp:2:[0-9]+: error"));
  EXPECT_THAT(with_kernel(kQuick, kRight, "online(x, y, rws, cols)").err, HasSubstr("--call:1:"));
  EXPECT_THAT(with_kernel("softmax --shape 4x4 --axis 0", kRight, "online(x, y, rows, cols)").err,
              HasSubstr("when the axis is the last"));
  EXPECT_THAT(with_kernel(kQuick, kRight, "f(workspace)").err, HasSubstr("--workspace"));
  EXPECT_THAT(opbench(kQuick, {"--kernel", kRight}).err, HasSubstr("needs --call"));
  EXPECT_THAT(opbench(kQuick, {"--call", "f(x)"}).err, HasSubstr("are for a file"));
  EXPECT_THAT(opbench(kQuick, {"--kernel", "absent.cu"}).err,
              HasSubstr("no kernel file 'absent.cu'"));
  EXPECT_THAT(
      with_kernel(std::string(kQuick) + " -D N=1,2", scratch.write("own.cpp", "#define N 4\n"), "N")
          .err,
      HasSubstr("#ifndef"));
}

TEST_F(UserKernel, ALargeWorkspaceIsNotMultipliedByTheBufferSets) {
  const Case test = case_from("softmax shape=4x4");
  const BufferSets sets(*shared_backend("cpu"), test, test.op->tensor_types(test.problem), 1 << 30,
                        64);
  EXPECT_LT(sets.memory_bytes(), 1.01 * (1 << 30));
}

TEST_F(UserKernel, TheWorkspaceHasGuardsToo) {
  const std::string call = "static_cast<char*>(workspace)[64] = 1; online(x, y, rows, cols)";
  EXPECT_EQ(with_kernel(std::string(kQuick) + " --workspace 65", kRight, call).code, 0);
  for (const char* bytes : {" --workspace 64", " --workspace 63"}) {
    EXPECT_THAT(with_kernel(std::string(kQuick) + bytes, kRight, call).err,
                HasSubstr("past the end of the workspace"));
  }
}

TEST_F(UserKernel, VariantsThatPassAreRanked) {
  const Finished run =
      with_kernel("softmax --shape 8x100 --baseline none -D ROWS=7..8 -D TIMES=1,2", kRight,
                  "for (int i = 0; i < TIMES; ++i) online(x, y, ROWS, cols)");
  EXPECT_EQ(run.code, 1);
  EXPECT_EQ(run.json()["cases"].size(), 4);
  EXPECT_THAT(run.err,
              ::testing::ContainsRegex("  1\\) ROWS=8 TIMES=.*\n  2\\) ROWS=8 TIMES=[^\n]*\n$"));
}

TEST_F(UserKernel, ASharedLibraryAndAnOlderVersionWorkFromASpec) {
  ASSERT_EQ(run_to_end({find_program("c++"), "-std=c++20", "-shared", "-fPIC", kRight, "-o",
                        scratch.path("libmine.so")})
                .code,
            0);
  scratch.write("row.hpp", read_text("tests/user_kernels/row.hpp"));
  scratch.write("old.cpp", read_text(kRight));
  const std::string spec =
      scratch.write("spec.json", R"j({"op": "softmax", "shape": "8x100", "backend": "cpu",
      "kernel": "libmine.so", "baseline": "old.cpp", "call": "softmax_f32(x, y, int(numel), int(dim))"})j");
  const Finished run = opbench("--json - --config", {spec});
  ASSERT_EQ(run.code, 0) << run.err;
  EXPECT_GT(run.first_case()["baselines"][0]["time_us"], 0);
  EXPECT_THAT(opbench("--config", {spec, "--call", "puts(x)"}).err,
              HasSubstr("no extern \"C\" function"));
  const Finished on_card = planted("--backend mlu --baseline none --no-time --config", {spec});
  EXPECT_EQ(on_card.code, 0) << on_card.err;
  EXPECT_THAT(opbench("--backend mlu-sim --baseline none --config", {spec}).err,
              HasSubstr("needs a kernel's source"));
}

TEST_F(UserKernel, CheckStaysWithinTheAssumptionsAndItsCommandReproducesTheFault) {
  const std::string wrong = "tests/user_kernels/wrong.cpp";
  const std::string call = "drops_the_tail(x, y, rows, cols)";
  const Finished within = with_kernel(
      "check softmax --budget 1 --assume cols%4==0 --assume cols<=64,rows>2,finite", wrong, call);
  EXPECT_EQ(within.code, 0) << within.err;
  const auto cases = within.json()["cases"];
  ASSERT_FALSE(cases.empty());
  for (const auto& result : cases) {
    EXPECT_TRUE(result["shape"][0] > 2 && result["shape"][1] <= 64 &&
                result["shape"][1].get<int>() % 4 == 0)
        << result["id"];
  }

  const auto found = with_kernel("check softmax --budget 1", wrong, call).json()["cases"];
  const auto fault =
      std::ranges::find_if(found, [](const auto& result) { return result["status"] == "wrong"; });
  ASSERT_NE(fault, found.end());
  EXPECT_EQ((*fault)["shape"], nlohmann::json({1, 1}));
  const std::string command = (*fault)["reproduce"];
  const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  EXPECT_EQ(run_to_end({"/bin/sh", "-c", folder / command}).code, 1) << command;
  EXPECT_EQ(with_kernel("check softmax --assume cols<0", wrong, call).code, 2);
  EXPECT_THAT(with_kernel("check softmax --assume colz<9", wrong, call).err,
              HasSubstr("did you mean 'cols'"));
}

using Check = BackendTest;

TEST_P(Check, FindsNothingInOurKernels) {
  for (const char* op : {"softmax", "log_softmax", "add_rms_norm_quant", "layer_norm_backward",
                         "batch_norm", "group_norm --num-groups 4"}) {
    const Finished run = opbench(fmt::format("check {} --budget 1 --backend {}", op, GetParam()));
    EXPECT_EQ(run.code, 0) << run.out;
    EXPECT_THAT(run.out, HasSubstr("No fault found"));
  }
}

OPBENCH_ON_EACH_BACKEND(Check);

}  // namespace
}  // namespace opbench::test
