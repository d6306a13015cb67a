// Compiling a user's CUDA file needs nvcc but no GPU.

#include <cstdlib>

#include "app/user/implementations.hpp"
#include "tests/support/program.hpp"
#include "tests/support/refusal.hpp"

namespace opbench::test {
namespace {

class CudaCompile : public ::testing::Test {
 protected:
  void SetUp() override { setenv("XDG_CACHE_HOME", scratch.path("cache").c_str(), 1); }
  void TearDown() override { unsetenv("XDG_CACHE_HOME"); }

  static std::string fault_of(const std::string& file, const std::string& call,
                              const char* dtype = "f32") {
    const Case test = make_case(
        {{"op", "softmax"}, {"shape", "4x8"}, {"dtype", dtype}, {"kernel", file}, {"call", call}});
    return refusal([&] {
      implement_for(test, file, false, {.backend = {"cuda", "0"}, .architecture = "90a"});
    });
  }

  Scratch scratch;
};

TEST_F(CudaCompile, TheExamplesCompile) {
  EXPECT_EQ(
      fault_of("examples/softmax.cu", "softmax<<<rows, BLOCK, 0, stream>>>(x, y, cols)", "bf16"),
      "");
  EXPECT_EQ(fault_of("examples/subtly_wrong.cu", "my_softmax(x, y, rows, cols, stream)"), "");
  EXPECT_EQ(fault_of("tests/user_kernels/right.cu",
                     "atomic_sum<<<rows, 256>>>(x, y, nullptr, cols)", "f16"),
            "");
  EXPECT_EQ(fault_of("tests/user_kernels/wrong.cu", "rows_kernel<<<rows, 1>>>(x, y, cols)"), "");
}

TEST_F(CudaCompile, ErrorsPointAtTheUsersLines) {
  EXPECT_THAT(fault_of(scratch.write("a.cu", "\n__global__ void f() { oops; }"), "f<<<1, 1>>>()"),
              HasSubstr("a.cu(2): error"));
}

TEST_F(CudaCompile, HeadersAreTrackedWhateverTheirPaths) {
  const std::string header = scratch.write("my kernels/size.cuh", "constexpr int kSize = 1;");
  ASSERT_EQ(fault_of(scratch.write("my kernels/a.cu", "#include \"size.cuh\"\n"), "(void)kSize"),
            "");
  const auto entry = std::filesystem::directory_iterator(scratch.path("cache/opbench"))->path();
  EXPECT_THAT(read_text(entry / "includes"), HasSubstr(header));
}

}  // namespace
}  // namespace opbench::test
