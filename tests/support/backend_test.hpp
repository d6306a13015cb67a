#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <random>
#include <string>

#include "app/backends/backend.hpp"
#include "app/spec/case.hpp"
#include "kernels/implementation.hpp"

namespace opbench::test {

// From "softmax shape=2x3 axis=0".
Case case_from(const std::string& line);

// Gives the value at a row-major offset.
using Generator = std::function<double(std::int64_t)>;

// Values between -2 and 2.
double noise(std::int64_t offset);

// Up to four dimensions, and roughly up to 2^bits elements.
Shape random_shape(std::mt19937& random, int bits);

template <class List>
typename List::value_type pick(std::mt19937& random, const List& from) {
  return from[random() % from.size()];
}

// A dtype, a fill, a misaligned tensor and every attribute that has choices, each after a space.
std::string random_options(const Operator& op, std::mt19937& random);

using Numbers = std::vector<double>;

// The case's tensors; a generator replaces the values of the first.
std::vector<HostTensor> tensors_for(const Case& test, const Generator& generator = {});

// Opened once for all tests; null if there is no such device.
Backend* shared_backend(const std::string& kind);

// Runs `launch` between guard bands and says what was wrong, if anything. Outputs go to `tensors`.
std::string fault_of(Backend& backend, const Case& test, std::span<const HostTensor> tensors,
                     std::size_t workspace_bytes,
                     const std::function<void(const Buffers&)>& launch);

// A suite that runs on each backend, and skips one that is missing.
class BackendTest : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (shared_backend(GetParam()) == nullptr) GTEST_SKIP() << "no " << GetParam() << " device";
  }
};

class BuiltinKernelTest : public BackendTest {
 protected:
  static std::string builtin_fault(const Case& test, std::span<const HostTensor> tensors);
  static std::vector<HostTensor> expect_right(const std::string& line,
                                              const Generator& generator = {});
  // `values` has every tensor that is present, in order. The kernel is held to the reference and to
  // these outputs.
  static void expect_values(const std::string& line, const std::vector<Numbers>& values);
};

}  // namespace opbench::test

#define OPBENCH_ON_EACH_BACKEND(Suite)                            \
  INSTANTIATE_TEST_SUITE_P(Cpu, Suite, ::testing::Values("cpu")); \
  INSTANTIATE_TEST_SUITE_P(Gpu, Suite, ::testing::Values("cuda"))

#define OPBENCH_ON_EACH_MLU(Suite)                                             \
  INSTANTIATE_TEST_SUITE_P(MluSimulator, Suite, ::testing::Values("mlu-sim")); \
  INSTANTIATE_TEST_SUITE_P(MluCard, Suite, ::testing::Values("mlu"))
