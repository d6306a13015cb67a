// The MLU kernels, on the simulator and on a card if there is one. softmax_kernel_test.cpp has
// softmax's values.

#include <fmt/format.h>

#include <cmath>

#include "app/run/trial.hpp"
#include "app/spec/keys.hpp"
#include "app/spec/text.hpp"
#include "kernels/mlu/walk.hpp"
#include "tests/support/backend_test.hpp"

namespace opbench::test {
namespace {

using MluNorms = BuiltinKernelTest;

constexpr std::array kNorms{
    "layer_norm",           "rms_norm", "add_layer_norm", "add_rms_norm", "inplace_add_layer_norm",
    "inplace_add_rms_norm", "deep_norm"};

TEST_P(MluNorms, RandomShapes) {
  std::mt19937 random(8);
  for (int i = 0; i < 400; ++i) {
    const Operator& op = find_operator(pick(random, kNorms));
    const Shape shape = random_shape(random, 19);
    expect_right(fmt::format("{} shape={} axis={}{}", op.name, shape_text(shape),
                             random() % shape.size(), random_options(op, random)));
  }
}

TEST_P(MluNorms, HardInputs) {
  for (const std::string op : kNorms) {
    for (const char* shape : {"3x1", "70x7", "70x33", "5x1001", "40x3584", "65537x3", "0x8",
                              "35x17001", "3x100001", "1x1300001"})
      expect_right(fmt::format("{} shape={} dtype=bf16 misalign=gamma=1", op, shape));
    expect_right(op + " shape=2x32768 fill=offset eps=0");
    expect_right(op + " shape=3x40 dtype=f16 fill=zeros eps=1e-12");
    for (const char* shape : {"3x40", "3x90000", "1x1300000"}) {
      const std::string line = fmt::format("{} shape={} dtype=f16", op, shape);
      expect_right(line, [](std::int64_t i) { return 1000 * noise(i); });
      expect_right(line, [](std::int64_t i) { return i == 3 ? NAN : noise(i); });
      expect_right(line, [](std::int64_t i) { return i == 3 ? INFINITY : noise(i); });
    }
  }
}

OPBENCH_ON_EACH_MLU(MluNorms);

std::int64_t up_to(std::mt19937& random, double bits) {
  return std::llround(std::exp2(std::uniform_real_distribution(0.0, bits)(random)));
}

void expect_counts(const std::string& line, double most_traffic, double most_work = 1.1) {
  Backend& backend = *shared_backend("mlu-sim");
  MemoryPool pool(backend);
  const Result result = run_trial(case_from(line), backend, pool).result;
  EXPECT_EQ(result.kernel.message, "") << line;
  const SimulatedCounts counts = result.kernel.simulated.value_or(SimulatedCounts{});
  EXPECT_GE(counts.offchip_bytes, result.bytes) << line;
  EXPECT_LE(counts.offchip_bytes, most_traffic * result.bytes) << line;
  EXPECT_LE(counts.busiest_core, most_work) << line;
}

TEST(MluSimulated, TheMainShapeIsReadOnceOnEveryAxis) {
  for (const char* op :
       {"softmax", "log_softmax", "layer_norm", "rms_norm", "add_layer_norm", "add_rms_norm"}) {
    for (const int axis : {0, 1, 2}) {
      // A norm over all three axes has one slice of 80 MB.
      const bool fits = axis > 0 || std::string_view(op).ends_with("softmax");
      expect_counts(fmt::format("{} shape=700x1200x24 axis={}", op, axis), fits ? 1.05 : 1.55);
    }
  }
}

TEST(MluSimulated, SlicesThatFitAreReadOnceAndTheCoresShareAlike) {
  for (const char* line :
       {"log_softmax shape=32x70000", "softmax shape=3x2000x4096 axis=1 dtype=bf16",
        "log_softmax shape=33x128256 dtype=bf16", "softmax shape=9000x520 axis=0 dtype=f16",
        "softmax shape=300000x7 axis=0", "layer_norm shape=2000x1001 dtype=bf16",
        "layer_norm shape=50x50000 dtype=bf16", "rms_norm shape=90001x24",
        "rms_norm shape=3x1000000", "add_layer_norm shape=1000x4096 dtype=f16",
        "add_layer_norm shape=70x30000 dtype=f16", "add_rms_norm shape=512x16384"})
    expect_counts(line, 1.05);
}

TEST(MluSimulated, FewRowsDoNotMultiplyTheParameters) {
  std::mt19937 random(8);
  for (int i = 0; i < 80; ++i) {
    const std::string line =
        fmt::format("{} shape={}x{} dtype={}", pick(random, kNorms), up_to(random, 9),
                    up_to(random, 14), pick(random, std::array{"f32", "bf16"}));
    expect_counts(line, 1.05, INFINITY);
  }
}

TEST(MluSimulated, LongerOnesAreReadTwiceAndTheCoresShareAlike) {
  for (const char* line :
       {"softmax shape=4000001", "log_softmax shape=2x2600001 dtype=bf16 fill=tail",
        "softmax shape=90000x70 axis=0 dtype=f16 fill=special",
        "softmax shape=400000x7 axis=0 fill=far", "layer_norm shape=5x900000 dtype=bf16",
        "rms_norm shape=3x1400000", "add_layer_norm shape=7x700000 dtype=f16"})
    expect_counts(line, 1.55);
}

TEST(MluSimulated, ACallThatIgnoresItsQueueIsNotTimed) {
  EXPECT_THROW(shared_backend("mlu-sim")->make_timer({}, false), std::runtime_error);
}

TEST(MluWalks, ShareLargeCasesAlike) {
  std::mt19937 random(8);
  for (int i = 0; i < 20000; ++i) {
    const bool is_norm = i % 2 == 0;
    const std::int64_t elements = (1 << 23) + up_to(random, 28);
    const std::int64_t dim = up_to(random, 23);
    const std::int64_t inner = is_norm || i % 4 == 1 ? 1 : up_to(random, std::log2(elements / dim));
    const mlu::Walk walk = mlu::plan_walk(elements / dim / inner, dim, inner,
                                          {2, is_norm ? 2 : 1, is_norm ? 3 : 0}, 32);
    ASSERT_LE(32.0 * busiest_task_elements(walk) / (walk.outer * dim * inner), 1.1)
        << walk.outer << 'x' << dim << 'x' << inner;
  }
}

TEST(MluWalks, FitInNramOnAnyNumberOfCores) {
  std::mt19937 random(8);
  for (int i = 0; i < 20000; ++i) {
    const bool is_norm = i % 2 == 0;
    const mlu::Needs needs{i % 3 == 0 ? 4 : 2, is_norm ? 1 + i / 2 % 3 : 1,
                           is_norm ? i / 6 % 4 : 0};
    const mlu::Walk walk =
        mlu::plan_walk(up_to(random, 16), up_to(random, 22), is_norm ? 1 : up_to(random, 14), needs,
                       pick(random, std::array{4, 24, 32, 48}));
    ASSERT_LE((walk.buffers * needs.streams + (walk.packed ? 1 : 0)) * walk.capacity +
                  needs.parameters * round_up(walk.rows, 32),
              mlu::kTileFloats)
        << i;
    ASSERT_LE(walk.slabs * walk.rows * walk.columns, walk.capacity) << i;
    ASSERT_LE(walk.slabs * walk.columns, mlu::kMostSlices) << i;
    ASSERT_GE(walk.strips * walk.columns, walk.inner) << i;
    ASSERT_TRUE(walk.tasks % walk.parts == 0 && walk.parts <= walk.dim) << i;
    ASSERT_TRUE(walk.reads_twice ? walk.slabs == 1
                                 : std::int64_t{walk.rows} * walk.parts >= walk.dim)
        << i;
  }
}

}  // namespace
}  // namespace opbench::test
