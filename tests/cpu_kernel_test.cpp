// What only the CPU kernels have: several instruction sets, and a number of threads.

#include "kernels/cpu/targets.hpp"
// The above comes before any Highway header.

#include <fmt/format.h>
#include <hwy/targets.h>
#include <omp.h>

#include <cmath>
#include <numeric>
#include <string_view>

#include "app/spec/keys.hpp"
#include "app/spec/text.hpp"
#include "kernels/channel_operators.hpp"
#include "kernels/row_gradient_operators.hpp"
#include "kernels/row_norm_operators.hpp"
#include "reference/named_tensors.hpp"
#include "reference/number_format.hpp"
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
    for (const int queries : {1, 2, 3, 7, 17, 40, 70}) {
      for (const char* head :
           {"43 v_dim=70 mask_type=bool dtype=f16", "72 v_dim=5 causal=bottom_right"})
        expect_right(fmt::format("attention kv_len=700 shape=1x2x{}x{}", queries, head));
    }
    // A short row's last vector reaches into the next.
    for (const char* op : {"layer_norm", "layer_norm_backward", "add_rms_norm_dynamic_quant",
                           "softmax", "group_norm num_groups=1"})
      expect_right(fmt::format("{} shape=40x11", op),
                   [](std::int64_t i) { return i % 77 == 11 ? NAN : noise(i); });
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

TEST_P(CpuKernel, GroupNormsOfShortChannelsWithEachWayToCutThem) {
  std::mt19937 random(12);
  const auto size = [&](int bits) -> std::int64_t {
    return 1 + random() % (1U << random() % bits);
  };
  for (int done = 0; done < 300;) {
    const std::int64_t groups = size(10);
    const Shape shape{size(11), groups * size(10), size(10)};
    if (shape[0] * shape[1] * shape[2] > 400'000) continue;
    const Operator& op = find_operator(++done % 2 == 0 ? "group_norm" : "group_norm_backward");
    expect_right(fmt::format("{}{} shape={} num_groups={} layout=channels_first", op.name,
                             random_options(op, random), shape_text(shape), groups));
  }
  // On both sides of each table's size.
  for (const char* line :
       {"group_norm shape=3x1024x16", "group_norm shape=3x5462x3",
        "group_norm_backward shape=3x5120x16", "group_norm_backward shape=3x11704x7"})
    expect_right(fmt::format("{} num_groups=2", line));
}

// Threads start inside runs, and a table holds the coefficients of 2,048 channels.
TEST_P(CpuKernel, InferenceInMemoryOrder) {
  omp_set_num_threads(3);
  for (const char* shape : {"5x7x1601", "3x2048x9", "3x2049x9", "1x1x70001", "300x2x161"}) {
    for (const char* op : {"batch_norm training=false", "batch_norm training=false dtype=bf16",
                           "quantized_batch_norm"})
      expect_right(fmt::format("{} shape={} layout=channels_first", op, shape));
  }
}

// Each is just large enough to be written past the cache, where its runs are whole lines.
TEST_P(CpuKernel, StreamsLargeOutputs) {
  for (const char* line :
       {"add_layer_norm shape=16x262160", "rms_norm_backward shape=131073x32",
        "rms_norm_backward shape=174763x24", "rms_norm shape=1025x4096 misalign=y=4",
        "layer_norm shape=32769x128", "batch_norm shape=65x8x8200 training=false"})
    expect_right(line);
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    expect_right("rms_norm shape=2049x4096 dtype=bf16");
  }
}

TEST_P(CpuKernel, AnInfiniteGammaSpoilsOnlyItsOwnGroup) {
  const Case test = case_from("group_norm_backward shape=3x4x5 num_groups=2");
  const std::vector<HostTensor> tensors = tensors_for(test);
  const ReferenceSink unused;
  const NamedTensors named(channel_operators().at(test.problem.op), tensors, unused);
  reinterpret_cast<float*>(named["gamma"].data())[2] = INFINITY;
  builtin_fault(test, tensors);
  for (std::int64_t i = 0; i < 60; ++i)
    EXPECT_EQ(std::isfinite(named["dx"].at(i)), i % 20 < 10) << i;
}

// The bound would also pass a conversion that cuts bits off.
TEST_P(CpuKernel, RoundsToNearestEvenWithEachInstructionSet) {
  constexpr std::int64_t kPatterns = 65536;
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (const std::string dtype : {"f16", "bf16"}) {
      const Case test = case_from("add_rms_norm shape=64x1024 dtype=" + dtype);
      const std::vector<HostTensor> tensors = tensors_for(test);
      auto* every_pattern = reinterpret_cast<std::uint16_t*>(tensors[0].data());
      std::iota(every_pattern, every_pattern + kPatterns, std::uint16_t{0});
      builtin_fault(test, tensors);  // y overflows, and only the sum matters
      const HostTensor& sum = tensors[row_norm_operator(test.problem).index_of("x_sum")];
      const HostTensor nearest(TensorType{{1}, test.problem.dtype});
      for (std::int64_t i = 0; i < kPatterns; ++i) {
        const double in_f32 = static_cast<float>(tensors[0].at(i) + tensors[1].at(i));
        round_into(test.problem.dtype, {&in_f32, 1}, nearest.data());
        ASSERT_TRUE(std::isnan(in_f32) ? std::isnan(sum.at(i)) : sum.at(i) == nearest.at(0))
            << hwy::TargetName(target) << ' ' << dtype << ' ' << i;
      }
    }
  }
}

TEST_P(CpuKernel, GivesTheSameBitsWithAnyNumberOfThreads) {
  for (const std::string line :
       {"softmax shape=40x70000", "softmax shape=300x900",
        "attention shape=1x3x2x40 kv_len=9000 causal=bottom_right", "layer_norm shape=300x700",
        "layer_norm shape=3x70001 dtype=f16", "add_layer_norm shape=6x70001 dtype=bf16",
        "layer_norm_backward shape=700x300", "rms_norm_backward shape=5x70001",
        "group_norm_backward shape=300x60x9 num_groups=4", "softmax_backward shape=40x9x700 axis=1",
        "batch_norm shape=30x4x2500", "batch_norm_backward shape=300x50x20",
        "batch_norm shape=9000x40", "group_norm_backward shape=2x8x20000 num_groups=2",
        "group_norm shape=9x2048x7 num_groups=32",
        "group_norm_backward shape=30x9x700 num_groups=4 layout=channels_last"}) {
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
