#pragma once

#include <cstdint>

#include "kernels/problem.hpp"

namespace opbench {

enum class SoftmaxKind : std::uint8_t { softmax, log_softmax };

struct SoftmaxProblem {
  SoftmaxKind kind = SoftmaxKind::softmax;
  Dtype dtype = Dtype::f32;
  AxisView view;
};

inline SoftmaxProblem as_softmax(const Problem& problem) {
  return {problem.op == "log_softmax" ? SoftmaxKind::log_softmax : SoftmaxKind::softmax,
          problem.dtype, problem.axis_view()};
}

}  // namespace opbench
