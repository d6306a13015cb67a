#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <limits>
#include <random>

#include "app/spec/text.hpp"
#include "tests/support/backend_test.hpp"

namespace opbench::test {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

class SoftmaxKernel : public BuiltinKernelTest {
 protected:
  static void expect_all_forms_right(const std::string& settings, const Generator& generator = {}) {
    for (const char* op : {"softmax", "log_softmax"}) {
      for (const char* dtype : {"f32", "f16", "bf16"}) {
        expect_right(fmt::format("{} dtype={} {}", op, dtype, settings), generator);
      }
    }
  }

  // A row short enough for a lane, a warp, a block and several blocks; and strided ones.
  static constexpr std::array kLayouts{
      "shape=50x5",     "shape=50x24",         "shape=9x1001",          "shape=3x16384",
      "shape=2x300001", "shape=5x7x33 axis=1", "shape=3x900x24 axis=1", "shape=9001x35 axis=0"};
};

TEST_P(SoftmaxKernel, RandomShapes) {
  std::mt19937 random(2027);
  const auto pick = [&](const auto& from) { return from[random() % std::size(from)]; };
  for (int i = 0; i < 300; ++i) {
    const Shape shape = random_shape(random, 21);
    const auto shift = [&] { return random() % 4 == 0 ? random() % 8 : 0; };
    expect_right(fmt::format("{} shape={} axis={} dtype={} fill={} seed={} misalign=x={},y={}",
                             pick(std::array{"softmax", "log_softmax"}), shape_text(shape),
                             random() % shape.size(), pick(std::array{"f32", "f16", "bf16"}),
                             pick(std::array{"normal", "wide", "masked"}), i, shift(), shift()));
  }
}

TEST_P(SoftmaxKernel, WidthsOffTheTile) {
  for (const int width : {1, 2, 3, 7, 8, 9, 31, 33, 255, 257, 1001, 3584, 8193}) {
    expect_all_forms_right(fmt::format("shape=11x{}", width));
    expect_all_forms_right(fmt::format("shape={}x11 axis=0", width));
  }
}

TEST_P(SoftmaxKernel, OddRowsOfZerosAreUniform) {
  for (const int width : {513, 781}) {
    const auto tensors = expect_right(fmt::format("softmax shape=2x{} fill=zeros", width));
    for (int i = 0; i < 2 * width; ++i) ASSERT_NEAR(tensors[1].at(i) * width, 1, 1e-6);
  }
}

TEST_P(SoftmaxKernel, MoreRowsThanAGridDimensionHolds) {
  expect_right("softmax shape=65537x40");
  expect_right("softmax shape=65537x3x9 axis=1 dtype=f16");
}

TEST_P(SoftmaxKernel, EachOperandMisaligned) {
  for (const char* layout : {"shape=1x30522", "shape=40x64", "shape=300x64 axis=0"}) {
    for (const char* shift : {"x=1", "y=1", "x=3,y=3"}) {
      expect_all_forms_right(fmt::format("{} misalign={}", layout, shift));
    }
  }
}

TEST_P(SoftmaxKernel, WholeTilesOfMinusInfinity) {
  const auto last_fifty = [](std::int64_t i) { return i >= 128256 - 50 ? noise(i) : -kInfinity; };
  expect_all_forms_right("shape=128256", last_fifty);
  expect_all_forms_right("shape=32064x4 axis=0", last_fifty);
  const auto tensors = expect_right("softmax shape=128256", last_fifty);
  EXPECT_EQ(tensors[1].at(0), 0);
}

TEST_P(SoftmaxKernel, InputsFarBelowZero) {
  for (const char* layout : kLayouts) {
    expect_all_forms_right(fmt::format("{} fill=far", layout));
    expect_right(fmt::format("softmax {}", layout),
                 [](std::int64_t) { return std::numeric_limits<float>::lowest(); });
  }
}

TEST_P(SoftmaxKernel, SlicesDoNotShareAMaximum) {
  for (const char* layout : kLayouts) {
    const AxisView view = case_from(fmt::format("softmax {}", layout)).problem.axis_view();
    expect_all_forms_right(layout, [&](std::int64_t i) {
      return noise(i) + ((i / view.inner / view.dim + i % view.inner) % 2 == 0 ? 200 : -200);
    });
  }
}

TEST_P(SoftmaxKernel, NanAndInfinitySpoilOnlyTheirOwnSlice) {
  for (const char* layout : kLayouts) {
    const AxisView view = case_from(fmt::format("softmax {}", layout)).problem.axis_view();
    for (const double special : {std::nan(""), kInfinity}) {
      expect_all_forms_right(layout, [&](std::int64_t i) { return i == 3 ? special : noise(i); });
    }
    expect_all_forms_right(layout, [&](std::int64_t i) {
      return i < view.dim * view.inner && i % view.inner == 0 ? -kInfinity : noise(i);
    });
  }
}

TEST_P(SoftmaxKernel, SameBitsOnEveryRun) {
  for (const char* layout : kLayouts) {
    const auto first = expect_right(fmt::format("softmax {}", layout));
    for (int run = 0; run < 5; ++run) {
      const auto again = expect_right(fmt::format("softmax {}", layout));
      ASSERT_EQ(std::memcmp(first[1].data(), again[1].data(), first[1].type.bytes()), 0) << layout;
    }
  }
}

TEST_P(SoftmaxKernel, EmptyTensors) {
  expect_all_forms_right("shape=0x5");
  expect_all_forms_right("shape=3x5x0 axis=1");
}

// These take minutes on a small machine: run them with --gtest_also_run_disabled_tests.
TEST_P(SoftmaxKernel, DISABLED_MoreThanTwoToThe31Elements) {
  expect_right("softmax shape=2100000x1024 dtype=f16");
  expect_right("softmax shape=2147483711 dtype=bf16");
  expect_right("log_softmax shape=3x715827911 axis=0 dtype=bf16");
}

OPBENCH_ON_EACH_BACKEND(SoftmaxKernel);
OPBENCH_ON_EACH_MLU(SoftmaxKernel);

}  // namespace
}  // namespace opbench::test
