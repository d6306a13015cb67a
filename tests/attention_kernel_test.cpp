#include <fmt/format.h>

#include <cfloat>
#include <cmath>

#include "app/run/trial.hpp"
#include "app/spec/keys.hpp"
#include "reference/attention.hpp"
#include "reference/number_format.hpp"
#include "tests/support/backend_test.hpp"
#include "tests/support/refusal.hpp"

namespace opbench::test {
namespace {

using attention::kK;
using attention::kMask;
using attention::kQ;
using attention::kV;
using attention::kY;
using std::int64_t;

constexpr std::array kDtypes{"f32", "f16", "bf16"};

class AttentionKernel : public BuiltinKernelTest {
 protected:
  // The value that replaces a generated one, from its tensor, row and column.
  using Change =
      std::function<double(std::size_t tensor, int64_t row, int64_t column, double value)>;

  static std::vector<HostTensor> expect_right_with(const std::string& line, const Change& change) {
    const Case test = case_from(line);
    std::vector<HostTensor> tensors = tensors_for(test);
    for (std::size_t which = 0; which < kY; ++which) {
      const HostTensor& tensor = tensors[which];
      for (int64_t i = 0; tensor.data() != nullptr && i < tensor.type.elements(); ++i) {
        const int64_t width = tensor.type.shape.back();
        const double value = change(which, i / width, i % width, tensor.at(i));
        round_into(tensor.type.dtype, {&value, 1}, tensor.data() + bytes_of(tensor.type.dtype, i));
      }
    }
    EXPECT_EQ(builtin_fault(test, tensors), "") << line;
    return tensors;
  }
};

TEST_P(AttentionKernel, SmallCasesWorkedOutOnPaper) {
  // At this scale the weights are 2^(q * k).
  const std::string line = fmt::format("attention scale={} ", std::numbers::ln2);
  expect_values(line + "shape=2x1 kv_len=3", {{1, 0}, {0, 1, 2}, {7, 0, 3.5}, {3, 3.5}});
  expect_values(line + "shape=2x1 kv_len=3 causal=top_left",
                {{1, 1}, {0, 1, 2}, {6, 0, 9}, {6, 2}});
  expect_values(line + "shape=3x1 kv_len=2 causal=bottom_right",
                {{1, 1, 1}, {0, 1}, {6, 0}, {0, 6, 2}});
  expect_values(line + "shape=2x1 kv_len=3 mask_type=bool",
                {{1, 1}, {0, 1, 2}, {5, 9, 0}, {1, 0, 1, 0, 0, 0}, {1, 0}});
  expect_values(line + "shape=1x1 kv_len=2 mask_type=additive",
                {{0}, {1, 2}, {4, 0}, {0, std::log(3)}, {1}});
  expect_values("attention shape=1x4x1x1 kv_heads=2 v_dim=2",
                {{1, 2, 3, 4}, {1, 1}, {5, 6, 7, 8}, {5, 6, 5, 6, 7, 8, 7, 8}});
  expect_values("attention shape=2x1 kv_len=0", {{1, 2}, {}, {}, {0, 0}});
  expect_right("attention shape=0x2x3x4");
  expect_right("attention shape=0x8 kv_len=5");
}

TEST_P(AttentionKernel, RandomShapes) {
  std::mt19937 random(7);
  const auto up_to = [&](double most) {
    return std::llround(std::pow(most, std::uniform_real_distribution()(random)));
  };
  for (int i = 0; i < 300; ++i) {
    const int64_t step = random() % 2 == 0 ? 8 : 1;
    const int64_t head_dim = round_up(up_to(i % 8 == 0 ? 1024 : 160), step);
    const int64_t kv_heads = up_to(3);
    expect_right(
        fmt::format("attention shape={}x{}x{}x{} kv_heads={} kv_len={} v_dim={} scale={}{}",
                    up_to(2), kv_heads * up_to(3), up_to(300), head_dim, kv_heads,
                    round_up(up_to(700), step), i % 3 == 0 ? round_up(up_to(300), step) : head_dim,
                    pick(random, std::array{0.1, 0.125, 0.02, 1.0, -0.1, 0.0, 2.0}),
                    random_options(find_operator("attention"), random)));
  }
}

TEST_P(AttentionKernel, ManyHeadsOddSizesAndHugeScores) {
  expect_right("attention shape=1x65536x10x16 dtype=f16");
  for (const char* dtype : kDtypes) {
    const std::string line = fmt::format("attention dtype={} ", dtype);
    for (const char* shape : {"1x2x1x80 kv_len=704", "1x2x704x80", "704x104", "1x104"})
      expect_right(line + "shape=" + shape);
  }
  for (const char* shape : {"1x1x1x64", "1x40x256x64"}) {
    const auto huge = expect_right_with(fmt::format("attention shape={} dtype=bf16", shape),
                                        [](auto...) { return 133120; });
    EXPECT_EQ(huge[kY].at(63), 133120);
  }
}

TEST_P(AttentionKernel, VeryNegativeScoresAndForbiddenRows) {
  for (const char* dtype : kDtypes) {
    const std::string line = fmt::format("attention dtype={} ", dtype);
    for (const char* shape : {"shape=3x64 kv_len=131", "shape=1x16x300x64 kv_len=531"}) {
      // All the scores are near -120, and the last tile is partial.
      expect_right_with(line + shape, [](std::size_t tensor, int64_t, int64_t, double value) {
        return tensor == kV ? value : (tensor == kQ ? -15 : 1) * (1 + value / 100);
      });
      const auto masked =
          expect_right_with(line + shape + " mask_type=bool",
                            [](std::size_t tensor, int64_t row, int64_t, double value) {
                              return tensor == kMask && row == 2 ? 0 : value;
                            });
      EXPECT_EQ(masked[kY].at(2 * 64 + 5), 0);
      // As models mask, with the lowest finite number.
      const double lowest = format_of(masked[kY].type.dtype).lowest;
      expect_right_with(line + shape + " mask_type=additive",
                        [=](std::size_t tensor, int64_t row, int64_t key, double value) {
                          return tensor == kMask && (key < 100 || row == 2) ? lowest : value;
                        });
      expect_right_with(line + shape,
                        [](std::size_t tensor, int64_t row, int64_t column, double value) {
                          return tensor == kQ && row == 1 && column == 3 ? NAN : value;
                        });
    }
  }
}

TEST_P(AttentionKernel, F32OfAnyAndMixedMagnitudes) {
  const auto wave = [](int64_t i) { return std::pow(10.0, static_cast<double>(i * 7 % 25) - 12); };
  const std::vector<Change> changes{
      [](std::size_t tensor, int64_t, int64_t, double value) {
        return value * (tensor == kQ ? 1e-30 : 1e30);
      },
      [](std::size_t tensor, int64_t, int64_t, double value) {
        return value * (tensor == kQ ? 1e30 : 1e-30);
      },
      [=](std::size_t tensor, int64_t, int64_t column, double value) {
        return tensor == kQ ? value / wave(column) : value * wave(column);
      },
      [=](std::size_t tensor, int64_t row, int64_t, double value) {
        return tensor == kQ ? value * std::min(wave(row), 10.0) : value;
      },
      // The causal rule hides the huge values from the early rows.
      [](std::size_t tensor, int64_t row, int64_t, double value) {
        return tensor == kV && row % 512 > 400 ? value * 1e12 : value;
      },
      [](std::size_t tensor, int64_t row, int64_t column, double value) {
        return tensor == kV && row % 512 == 500 && column == 3 ? 1e9 : value;
      },
      [](std::size_t tensor, int64_t row, int64_t column, double value) {
        return tensor == kK && row % 512 == 500 && column == 3 ? 1e9 : value;
      }};
  for (const Change& change : changes) {
    for (const char* shape : {"512x32", "1x16x512x64"})
      expect_right_with(fmt::format("attention shape={} causal=top_left", shape), change);
  }
}

TEST_P(AttentionKernel, RunsGiveTheSameBitsAndTheBaselinesAreRight) {
  Backend& backend = *shared_backend(GetParam());
  MemoryPool pool(backend);
  for (const std::string form :
       {"shape=1x4x500x64 causal=bottom_right kv_len=300", "shape=2x8x1x128 kv_len=3000 kv_heads=2",
        "shape=200x520 mask_type=bool fill=masked"}) {
    const std::string line = "attention repeat=20 no_time=true " + form +
                             (GetParam() == "cuda" ? " baseline=cublas" : "");
    const Result result = run_trial(case_from(line), backend, pool).result;
    EXPECT_EQ(result.kernel.status, Status::pass) << line;
    EXPECT_EQ(result.kernel.same_bits, true) << line;
    for (const Measurement& baseline : result.baselines) EXPECT_EQ(baseline.message, "") << line;
  }
}

TEST_P(AttentionKernel, DISABLED_MoreThanTwoToThe31Elements) {
  expect_right("attention shape=129x1024x128x128 kv_len=16 kv_heads=64 dtype=bf16");
}

OPBENCH_ON_EACH_BACKEND(AttentionKernel);

TEST(AttentionOperator, RefusesWhatIsUndefined) {
  for (const auto& [line, message] :
       {std::pair("shape=2x3x4", "LxD"), std::pair("shape=4x0", "head size"),
        std::pair("shape=4x4 v_dim=0", "v_dim"), std::pair("shape=4x4 kv_len=-1", "negative"),
        std::pair("shape=1x6x4x4 kv_heads=4", "divide the 6"),
        std::pair("shape=1x6x4x4 kv_heads=0", "divide the 6"),
        std::pair("shape=4x4 kv_len=9000000000000000000", "elements"),
        std::pair("shape=4x4 fill=special", "not finite")}) {
    EXPECT_THAT(
        refusal([given = line] { tensors_for(case_from(std::string("attention ") + given)); }),
        HasSubstr(message));
  }
}

}  // namespace
}  // namespace opbench::test
