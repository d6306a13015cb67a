#pragma once

// Made-up results, for testing what reads them.

#include <string>

#include "app/result/result.hpp"

namespace opbench::test {

inline Result failed_result(const std::string& id, Status status) {
  return {.id = id,
          .op = "softmax",
          .shape = {1000},
          .dtype = "f32",
          .backend = "cuda",
          .device = "Test GPU",
          .reproduce = "opbench softmax --shape 1000",
          .bytes = 8000,
          .flops = 5000,
          .kernel = {.name = "builtin", .status = status}};
}

// `spread` is the samples' distance from the median, as a share of it.
inline Result timed_result(const std::string& id, double time_us, double spread = 0.001) {
  Result result = failed_result(id, Status::pass);
  result.kernel.errors = {1e-8, 1e-6, 0.1};
  result.kernel.time_us = time_us;
  result.kernel.samples_us = {time_us * (1 - spread), time_us, time_us * (1 + spread)};
  result.floor_us = 40;
  result.timing = {"graph events", "cold", 16, 3};
  return result;
}

}  // namespace opbench::test
