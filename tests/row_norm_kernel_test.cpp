#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <random>

#include "app/spec/keys.hpp"
#include "app/spec/text.hpp"
#include "kernels/row_norm.hpp"
#include "reference/number_format.hpp"
#include "tests/support/backend_test.hpp"

namespace opbench::test {
namespace {

using Numbers = std::vector<double>;

class RowNormKernel : public BuiltinKernelTest {
 protected:
  static void expect_all_forms_right(const std::string& settings, const Generator& generator = {}) {
    for (const char* op : {"layer_norm", "add_rms_norm"}) {
      for (const char* dtype : {"f32", "f16", "bf16"}) {
        expect_right(fmt::format("{} dtype={} {}", op, dtype, settings), generator);
      }
    }
  }

  // `values` has every tensor in order. The kernel is held to the reference and to these outputs.
  static void expect_values(const std::string& line, const std::vector<Numbers>& values) {
    const Case test = case_from(line + " shape=1x4 dtype=f16");
    const std::vector<HostTensor> tensors = tensors_for(test);
    ASSERT_EQ(values.size(), tensors.size());
    for (std::size_t t = 0; t < tensors.size(); ++t) {
      round_into(tensors[t].type.dtype, values[t], tensors[t].data());
    }
    EXPECT_EQ(builtin_fault(test, tensors), "") << line;
    for (std::size_t t = 0; t < tensors.size(); ++t) {
      for (std::int64_t i = 0; i < std::ssize(values[t]); ++i) {
        EXPECT_NEAR(tensors[t].at(i), values[t][i], 1e-6)
            << line << ": " << test.op->tensors[t].name;
      }
    }
  }

  // A row short enough for a lane, a warp, a block and several blocks.
  static constexpr std::array kLayouts{"shape=50x5", "shape=50x24", "shape=9x1001", "shape=3x16384",
                                       "shape=2x300001"};
};

TEST_P(RowNormKernel, SmallCasesWorkedOutOnPaper) {
  const Numbers gamma{2, 4, 1, -2};
  const Numbers beta{1, 0, 3, 1};
  // 1 2 3 6 has mean 3 and variance 3.5.
  const Numbers centred{-1, -2, 3, -2};
  expect_values("layer_norm eps=0.5", {{1, 2, 3, 6}, gamma, beta, centred, {3}, {0.5}});
  expect_values(
      "add_layer_norm eps=0.5",
      {{1, 0, 1, 2}, {1, 1, 1, 1}, gamma, beta, {-1, 1, 1, 3}, centred, {3}, {0.5}, {1, 2, 3, 6}});
  expect_values("deep_norm eps=0.5 alpha=2",
                {{0, 1, 1, 2}, {1, 0, 1, 2}, gamma, beta, centred, {3}, {0.5}});
  // 1 1 3 5 has mean square 9.
  const Numbers sum{1, 1, 3, 5};
  const Numbers scaled{0.5, 1, 0.75, -2.5};
  expect_values("rms_norm eps=7", {sum, gamma, scaled, {0.25}});
  expect_values("add_rms_norm eps=7", {{2, 0, 1, 4}, {-1, 1, 2, 1}, gamma, scaled, {0.25}, sum});
  expect_values("add_rms_norm_cast eps=7",
                {{2, 0, 1, 4}, {-1, 1, 2, 1}, gamma, scaled, scaled, {0.25}, sum});
}

TEST_P(RowNormKernel, RandomShapes) {
  std::mt19937 random(2027);
  const auto pick = [&](const auto& from) { return from[random() % std::size(from)]; };
  for (int i = 0; i < 300; ++i) {
    const Shape shape = random_shape(random, 19);
    const Operator& op = find_operator(pick(row_norm_names()));
    const std::string shifted = pick(op.tensors).name;
    expect_right(fmt::format(
        "{} shape={} axis={} dtype={} param_dtype={} fill={} seed={} misalign={}={}", op.name,
        shape_text(shape), random() % shape.size(), format_of(pick(op.dtypes)).name,
        pick(std::array{"same", "f32"}), pick(op.hard_fills), i, shifted, random() % 3));
  }
}

TEST_P(RowNormKernel, Variants) {
  for (const char* variant :
       {"layer_norm without=gamma", "layer_norm without=gamma,beta", "add_layer_norm without=bias",
        "add_layer_norm bias_shape=full", "add_layer_norm additional_output=false",
        "add_rms_norm mode=pre", "add_rms_norm mode=post"}) {
    for (const char* layout : kLayouts)
      expect_right(fmt::format("{} dtype=bf16 {}", variant, layout));
  }
}

TEST_P(RowNormKernel, WidthsOffTheTile) {
  for (const int width : {1, 7, 33, 1001, 3584, 8193})
    expect_all_forms_right(fmt::format("shape=11x{}", width));
}

TEST_P(RowNormKernel, NoRowsAndMoreThanAGridDimensionHolds) {
  expect_all_forms_right("shape=0x40");
  expect_right("layer_norm shape=65537x40");
}

TEST_P(RowNormKernel, TheVarianceDoesNotCancel) {
  const auto tensors = expect_right("layer_norm shape=4x32768 fill=offset eps=0");
  for (int row = 0; row < 4; ++row) EXPECT_NEAR(tensors[5].at(row), 100, 2);
}

TEST_P(RowNormKernel, StatisticsAreNotKeptIn16Bits) {
  const auto zeros =
      expect_right("layer_norm shape=2x64 dtype=f16 fill=zeros eps=1e-12 without=beta");
  EXPECT_EQ(zeros[3].at(0), 0);
  for (const char* layout : kLayouts) {
    expect_all_forms_right(layout, [](std::int64_t i) { return 10000 * noise(i); });
  }
}

TEST_P(RowNormKernel, NanAndInfinitySpoilOnlyTheirOwnRow) {
  for (const char* layout : kLayouts) {
    for (const double special : {std::nan(""), HUGE_VAL}) {
      expect_all_forms_right(layout, [&](std::int64_t i) { return i == 3 ? special : noise(i); });
    }
  }
}

TEST_P(RowNormKernel, SameBitsOnEveryRun) {
  for (const char* layout : kLayouts) {
    const auto first = expect_right(fmt::format("layer_norm {}", layout));
    const auto again = expect_right(fmt::format("layer_norm {}", layout));
    EXPECT_EQ(std::memcmp(first[3].data(), again[3].data(), first[3].type.bytes()), 0) << layout;
  }
}

OPBENCH_ON_EACH_BACKEND(RowNormKernel);

}  // namespace
}  // namespace opbench::test
