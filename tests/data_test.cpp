#include <fmt/format.h>
#include <omp.h>

#include <cmath>
#include <cstring>
#include <numeric>

#include "app/data/fill.hpp"
#include "app/data/npy.hpp"
#include "reference/number_format.hpp"
#include "tests/support/program.hpp"
#include "tests/support/refusal.hpp"

namespace opbench::test {
namespace {

std::vector<double> values_of(const HostTensor& tensor) {
  std::vector<double> values(tensor.type.elements());
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = tensor.at(static_cast<std::int64_t>(i));
  return values;
}

std::vector<double> filled(std::int64_t count, std::int64_t seed, std::uint64_t stream = 0) {
  const HostTensor tensor({{count}, Dtype::f32});
  fill_tensor(tensor, "normal", seed, stream);
  return values_of(tensor);
}

std::vector<double> read_as(const std::string& path, Dtype dtype) {
  const HostTensor tensor({read_npy_header(path).shape, dtype});
  read_npy(path, tensor);
  return values_of(tensor);
}

TEST(Fill, IsTheSameOnEveryMachine) {
  // From a separate implementation of the generator.
  EXPECT_THAT(filled(3, 0), ::testing::ElementsAre(-0x1.10c39ap-1, 0x1.2a8468p+0, 0x1.3f26bap-1));
}

TEST(Fill, DoesNotDependOnThreadsAndDiffersBySeedAndTensor) {
  const int threads = omp_get_max_threads();
  omp_set_num_threads(1);
  const auto serial = filled(50000, 1);
  omp_set_num_threads(7);
  EXPECT_EQ(filled(50000, 1), serial);
  omp_set_num_threads(threads);
  EXPECT_NE(filled(50000, 2), serial);
  EXPECT_NE(filled(50000, 1, 1), serial);
}

TEST(Fill, NormalHasMeanZeroAndVarianceOne) {
  const auto values = filled(200000, 5);
  EXPECT_NEAR(std::accumulate(values.begin(), values.end(), 0.0) / 200000, 0, 0.01);
  EXPECT_NEAR(std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / 200000, 1,
              0.01);
}

TEST(Rounding, HappensOnce) {
  // Just above a tie in f16, but exactly on it once rounded to f32.
  const std::array values{1 + 0x1p-11 + 0x1p-40, 1 + 0x1p-11, -1 - 0x1p-11 + 0x1p-40, 1e-10};
  const HostTensor tensor({{4}, Dtype::f16});
  round_into(Dtype::f16, values, tensor.data());
  EXPECT_THAT(values_of(tensor), ::testing::ElementsAre(1 + 0x1p-10, 1, -1, 0));
}

// NumPy wrote these files, each from arange(24).reshape(2, 3, 4).
TEST(Npy, LoadsAsNumPyWritesIt) {
  std::vector<double> expected(24);
  std::iota(expected.begin(), expected.end(), 0);
  for (const char* name : {"f4", "f2", "f8", "f8_big_endian", "f4_fortran", "i2_big_endian_fortran",
                           "i8", "u1", "f4_version2", "f4_version3", "bfloat16"}) {
    const std::string path = fmt::format("tests/data/npy/{}.npy", name);
    EXPECT_EQ(read_npy_header(path).shape, (Shape{2, 3, 4})) << name;
    EXPECT_EQ(read_as(path, Dtype::bf16), expected) << name;
  }
}

TEST(Npy, EveryTruncationIsRefused) {
  const Scratch scratch;
  const std::string whole = read_text("tests/data/npy/f4.npy");
  for (std::size_t length = 0; length < whole.size(); ++length) {
    const std::string path = scratch.write("cut.npy", whole.substr(0, length));
    EXPECT_THAT(refusal([&] { read_npy_header(path); }),
                HasSubstr(length < 6 ? "not a .npy" : "truncated"));
  }
}

TEST(Npy, ADamagedHeaderIsReadOrRefused) {
  const Scratch scratch;
  const std::string whole = read_text("tests/data/npy/f4.npy");
  int refused = 0;
  for (std::size_t at = 0; at < 80; ++at) {
    for (const char damage : {'\0', '9', '\'', ')', '\xff'}) {
      std::string bytes = whole;
      bytes[at] = damage;
      refused +=
          refusal([&] { read_as(scratch.write("x.npy", bytes), Dtype::f32); }).empty() ? 0 : 1;
    }
  }
  EXPECT_GT(refused, 150);
}

TEST(Npy, WhatCannotBeUsedIsNamed) {
  const auto reason = [](const char* name, Dtype dtype = Dtype::f32) {
    return refusal([&] { read_as(fmt::format("tests/data/npy/{}", name), dtype); });
  };
  EXPECT_THAT(reason("complex.npy"), HasSubstr("not a real number type"));
  EXPECT_THAT(reason("records.npy"), HasSubstr("records"));
  EXPECT_THAT(reason("archive.npz"), HasSubstr("zip archive"));
  EXPECT_THAT(reason("bfloat16.npy"), HasSubstr("--dtype bf16"));
  EXPECT_THAT(reason("absent.npy"), HasSubstr("No such file"));
  EXPECT_THAT(reason("large_values.npy", Dtype::f16),
              HasSubstr("65520, which is beyond the range of f16"));
}

}  // namespace
}  // namespace opbench::test
