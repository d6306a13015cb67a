// What only the CPU kernels have: several instruction sets, and a number of threads.

#include "kernels/cpu/targets.hpp"
// The above comes before any Highway header.

#include <fmt/format.h>
#include <hwy/targets.h>
#include <omp.h>

#include <string_view>

#include "app/spec/keys.hpp"
#include "app/spec/text.hpp"
#include "kernels/channel_operators.hpp"
#include "kernels/row_gradient_operators.hpp"
#include "kernels/row_norm_operators.hpp"
#include "tests/support/backend_test.hpp"

namespace opbench::test {
namespace {

std::string_view bytes_of(const HostTensor& tensor) {
  if (tensor.data() == nullptr) return {};
  return {reinterpret_cast<const char*>(tensor.data()),
          static_cast<std::size_t>(tensor.type.bytes())};
}

class CpuKernel : public BuiltinKernelTest {
 protected:
  void TearDown() override {
    hwy::SetSupportedTargetsForTest(0);
    omp_set_num_threads(threads_);
  }

 private:
  int threads_ = omp_get_max_threads();
};

TEST_P(CpuKernel, IsRightWithEachInstructionSetOfThisProcessor) {
  std::vector<std::string> names = row_norm_names();
  for (const auto& more : {names_in(row_gradient_operators()), names_in(channel_operators()),
                           std::vector<std::string>{"softmax", "log_softmax"}})
    names.insert(names.end(), more.begin(), more.end());
  std::mt19937 random(11);
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    for (const int queries : {1, 2, 7, 70})
      expect_right(fmt::format(
          "attention shape=1x2x{}x43 kv_len=700 v_dim=70 mask_type=bool dtype=f16", queries));
    for (const std::string& name : names) {
      for (int i = 0; i < 8; ++i) {
        // Even sizes suit two groups, and codes of four bits.
        const auto size = [&](int bits) -> std::int64_t {
          return 2 + 2 * (random() % (1U << random() % bits));
        };
        const Shape shape{size(4), size(6), size(7)};
        expect_right(fmt::format("{}{} shape={}{}", name,
                                 random_options(find_operator(name), random), shape_text(shape),
                                 name.starts_with("group") ? " num_groups=2" : ""));
      }
    }
  }
}

TEST_P(CpuKernel, GivesTheSameBitsWithAnyNumberOfThreads) {
  for (const std::string line :
       {"softmax shape=3x90000", "attention shape=1x3x2x40 kv_len=9000 causal=bottom_right",
        "layer_norm shape=300x700", "layer_norm_backward shape=700x300",
        "rms_norm_backward shape=5x70001", "group_norm_backward shape=300x60x9 num_groups=4",
        "softmax_backward shape=40x9x700 axis=1", "batch_norm shape=30x4x2500",
        "batch_norm_backward shape=300x50x20", "batch_norm shape=9000x40",
        "group_norm_backward shape=2x8x20000 num_groups=2"}) {
    omp_set_num_threads(1);
    const std::vector<HostTensor> alone = expect_right(line);
    for (const int threads : {2, 3, 5}) {
      omp_set_num_threads(threads);
      const std::vector<HostTensor> shared = expect_right(line);
      for (std::size_t i = 0; i < alone.size(); ++i)
        EXPECT_TRUE(bytes_of(alone[i]) == bytes_of(shared[i])) << line << ": " << i;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Cpu, CpuKernel, ::testing::Values("cpu"));

}  // namespace
}  // namespace opbench::test
