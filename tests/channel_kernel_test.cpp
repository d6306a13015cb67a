// Batch norm, group norm and every backward operator.

#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "app/run/trial.hpp"
#include "app/spec/keys.hpp"
#include "app/spec/text.hpp"
#include "kernels/channel_operators.hpp"
#include "kernels/row_gradient_operators.hpp"
#include "tests/support/backend_test.hpp"
#include "tests/support/refusal.hpp"

namespace opbench::test {
namespace {

using ChannelKernel = BuiltinKernelTest;
using GradientKernel = BuiltinKernelTest;

constexpr std::array kLayouts{"channels_first", "channels_last"};

TEST_P(ChannelKernel, SmallCasesWorkedOutOnPaper) {
  // 1 2 3 6 has mean 3 and variance 3.5, or 14 / 3 unbiased.
  const Numbers x{1, 2, 3, 6};
  expect_values("batch_norm shape=2x1x2 eps=0.5 momentum=0.75",
                {x, {2}, {1}, {7}, {2}, {-1, 0, 1, 4}, {3}, {0.5}, {4}, {4}});
  expect_values("batch_norm shape=2x2 eps=1 training=false without=beta",
                {x, {2, 1}, {1, 0}, {3, 15}, {0, 0.5, 2, 1.5}});
  expect_values("group_norm shape=1x2x2 num_groups=1 eps=0.5 layout=channels_last",
                {x, {2, 4}, {1, 0}, {-1, -2, 1, 6}, {3}, {0.5}});
  expect_values(
      "quantized_batch_norm shape=4x1 dtype=u8 eps=1 in_zero=10 in_scale=0.5 out_scale=0.25 "
      "out_zero=100",
      {{10, 13, 0, 255}, {1}, {3}, {12}, {1}, {80, 116, 0, 255}});
  // The shards 1 2 and 3 6, and an empty one.
  expect_values(
      "batch_norm_gather_stats shape=3x1 eps=0 momentum=0.75 without=running_mean",
      {{1.5, 0x1p100, 4.5}, {2, 0, 1 / 1.5}, {2, 0, 2}, {2}, {3}, {1 / std::sqrt(3.5)}, {4}});
}

TEST_P(ChannelKernel, RandomShapes) {
  std::mt19937 random(6);
  for (int i = 0; i < 900; ++i) {
    const Operator& op = find_operator(pick(random, names_in(channel_operators())));
    Shape shape = random_shape(random, 19);
    if (shape.size() == 1)
      shape.insert(shape.begin() + static_cast<int>(random() % 2), 1 + random() % 5);
    std::string line = op.name + random_options(op, random);
    if (!op.extents) line += fmt::format(" axis={}", random() % shape.size());
    if (op.name.starts_with("group")) {
      const std::int64_t channels =
          line.find("channels_last") == std::string::npos ? shape[1] : shape.back();
      line += fmt::format(" num_groups={}",
                          random() % 4 == 0 ? channels : std::gcd(channels, 1 + random() % 48));
    }
    expect_right(line + " shape=" + shape_text(shape));
  }
}

TEST_P(ChannelKernel, ManyShortSlices) {
  for (const char* dtype : {"f32", "bf16"}) {
    for (const char* line :
         {"group_norm shape=5001x21 num_groups=7",
          "group_norm shape=1999x6x5 num_groups=6 fill=offset",
          "group_norm_backward shape=400001x6 num_groups=2",
          "group_norm_backward shape=77x1136 num_groups=8 output_mask=011",
          "softmax_backward shape=70001x2", "softmax_backward shape=3x70001 axis=0",
          "log_softmax_backward shape=90x13x17 axis=1", "softmax_backward shape=70x7x40 axis=1",
          "log_softmax_backward shape=3001x5x3 axis=1"})
      expect_right(fmt::format("{} dtype={}", line, dtype));
  }
}

TEST_P(ChannelKernel, GatheringFromAnyNumberOfShards) {
  for (const char* shape : {"1x1", "2x300", "8x64", "37x5", "1000x33", "3x70000"}) {
    for (const char* rest : {"fill=normal", "fill=offset without=running_var"})
      expect_right(fmt::format("batch_norm_gather_stats shape={} {}", shape, rest));
  }
}

TEST_P(ChannelKernel, EmptyBatchesAndLoneValues) {
  for (const char* layout : kLayouts) {
    const std::string in = fmt::format(" layout={}", layout);
    expect_values("batch_norm shape=0x2 without=gamma,beta" + in,
                  {{}, {5, 6}, {7, 8}, {}, {0, 0}, {0, 0}, {5, 6}, {7, 8}});
    expect_values("batch_norm shape=1x1 eps=4 momentum=0.5" + in,
                  {{9}, {2}, {3}, {1}, {8}, {3}, {9}, {0.5}, {5}, {4}});
    expect_right("group_norm shape=0x4x4 num_groups=2" + in);
    for (const char* op : {"batch_norm_backward", "group_norm_backward num_groups=2"})
      EXPECT_EQ(expect_right(op + (" shape=0x4x4" + in)).back().at(3), 0);
  }
}

TEST_P(ChannelKernel, HardInputs) {
  for (const char* layout : kLayouts) {
    const std::string in = fmt::format(" layout={}", layout);
    expect_right("batch_norm shape=2x64x50x50 dtype=f16 training=false" + in);
    expect_right("batch_norm shape=65537x3x3" + in);
    EXPECT_NEAR(
        expect_right("group_norm shape=2x128x128 num_groups=1 fill=offset eps=0" + in).back().at(1),
        100, 3);
    for (const char* op :
         {"batch_norm", "group_norm num_groups=4", "group_norm_backward num_groups=4"}) {
      const std::string line = op + (" shape=3x8x40 dtype=f16" + in);
      expect_right(line + " fill=zeros eps=1e-12");
      expect_right(line, [](std::int64_t i) { return 1000 * noise(i); });
      expect_right(line, [](std::int64_t i) { return i == 3 ? std::nan("") : noise(i); });
    }
  }
  expect_right("log_softmax_backward shape=1x30522 dtype=bf16 misalign=dy=1");
}

TEST_P(ChannelKernel, RunningStatisticsAreThoseOfOneCall) {
  Backend& backend = *shared_backend(GetParam());
  MemoryPool pool(backend);
  const Result result = run_trial(case_from("batch_norm shape=8x16x50"), backend, pool).result;
  EXPECT_EQ(result.kernel.status, Status::pass) << result.kernel.message;
  EXPECT_GT(result.timing.value_or(TimingMethod{}).launches, 1);
}

TEST_P(GradientKernel, RandomShapesOfRows) {
  std::mt19937 random(7);
  for (int i = 0; i < 400; ++i) {
    const Operator& op = find_operator(pick(random, names_in(row_gradient_operators())));
    const Shape shape = random_shape(random, 19);
    expect_right(fmt::format("{} shape={} axis={}{}", op.name, shape_text(shape),
                             random() % shape.size(), random_options(op, random)));
  }
}

TEST_P(GradientKernel, NoRowsManyRowsAndVeryLongOnes) {
  EXPECT_EQ(expect_right("layer_norm_backward shape=0x40").back().at(39), 0);
  expect_right("rms_norm_backward shape=65537x7 dtype=bf16");
  expect_right("add_layer_norm_backward shape=2x2500001 dtype=f16 without=dsum");
}

TEST_P(GradientKernel, AHundredRunsGiveTheSameBits) {
  Backend& backend = *shared_backend(GetParam());
  MemoryPool pool(backend);
  for (const std::string line :
       {"layer_norm_backward shape=700x300", "deep_norm_backward shape=9x20001",
        "softmax_backward shape=3x50000", "batch_norm_backward shape=30x5x999",
        "batch_norm shape=3000x40", "group_norm_backward shape=6x8x2000 num_groups=2",
        "group_norm_backward shape=2x3000x24 num_groups=2 layout=channels_last"}) {
    const Result result =
        run_trial(case_from(line + " repeat=100 no_time=true"), backend, pool).result;
    EXPECT_EQ(result.kernel.status, Status::pass) << line;
    EXPECT_EQ(result.kernel.same_bits, true) << line;
  }
}

OPBENCH_ON_EACH_BACKEND(ChannelKernel);
OPBENCH_ON_EACH_BACKEND(GradientKernel);

TEST(ChannelOperators, RefuseWhatIsUndefined) {
  for (const auto& [line, message] :
       {std::pair("group_norm shape=2x6x3", "needs --num-groups"),
        std::pair("group_norm shape=2x6x3 num_groups=4", "4 groups do not divide 6"),
        std::pair("group_norm shape=2x6x0 num_groups=2", "groups of no elements"),
        std::pair("batch_norm shape=8", "2 to 5 dimensions"),
        std::pair("batch_norm shape=2x2 dtype=int8", "does not take i8"),
        std::pair("batch_norm_gather_stats shape=0x2", "at least one")}) {
    EXPECT_THAT(refusal([given = line] { case_from(given); }), HasSubstr(message));
  }
}

}  // namespace
}  // namespace opbench::test
