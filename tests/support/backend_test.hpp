#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "app/backends/backend.hpp"
#include "app/spec/case.hpp"
#include "kernels/implementation.hpp"

namespace opbench::test {

// From "softmax shape=2x3 axis=0".
Case case_from(const std::string& line);

// Gives the value at a row-major offset.
using Generator = std::function<double(std::int64_t)>;

// The first tensor is generated, by the case's fill if `generator` is empty; the rest are blank.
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

}  // namespace opbench::test

#define OPBENCH_ON_EACH_BACKEND(Suite)                            \
  INSTANTIATE_TEST_SUITE_P(Cpu, Suite, ::testing::Values("cpu")); \
  INSTANTIATE_TEST_SUITE_P(Gpu, Suite, ::testing::Values("cuda"))
