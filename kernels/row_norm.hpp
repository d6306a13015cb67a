#pragma once

// Layer norm, RMS norm and their fused forms are one computation on each row:
//
//   s = alpha * x + addend + bias,   y = (s - mean) * rstd * gamma + beta
//
// An operator is a choice of which of these tensors exist. RMS norms take the mean to be 0.

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "kernels/problem.hpp"

namespace opbench {

enum class NormPart : std::uint8_t { x, addend, bias, gamma, beta, y, y_f32, mean, rstd, sum };

struct RowNormProblem {
  Dtype dtype = Dtype::f32;
  Dtype parameter_dtype = Dtype::f32;  // of gamma and beta
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  float eps = 0;
  float alpha = 1;
  bool centred = true;
  bool full_bias = false;  // shaped like x, not like a row
};

// Only x and y must be present. mean, rstd and y_f32 are f32.
struct RowNormTensors {
  const void* x = nullptr;
  const void* addend = nullptr;
  const void* bias = nullptr;  // only with an addend
  const void* gamma = nullptr;
  const void* beta = nullptr;
  void* y = nullptr;
  float* y_f32 = nullptr;  // these two likewise
  void* sum = nullptr;
  float* mean = nullptr;
  float* rstd = nullptr;
};

struct RowNormOperator {
  struct Tensor {
    const char* name;
    NormPart part;
  };

  std::string name;
  bool centred;
  std::vector<Tensor> tensors;

  // Its place among the tensors, or -1.
  [[nodiscard]] int index_of(NormPart part) const {
    const auto found = std::ranges::find(tensors, part, &Tensor::part);
    return found == tensors.end() ? -1 : static_cast<int>(found - tensors.begin());
  }

  [[nodiscard]] RowNormTensors arrange(std::span<void* const> buffers) const {
    const auto at = [&](NormPart part) {
      return index_of(part) < 0 ? nullptr : buffers[index_of(part)];
    };
    const auto floats = [&](NormPart part) { return static_cast<float*>(at(part)); };
    return {at(NormPart::x),         at(NormPart::addend), at(NormPart::bias),
            at(NormPart::gamma),     at(NormPart::beta),   at(NormPart::y),
            floats(NormPart::y_f32), at(NormPart::sum),    floats(NormPart::mean),
            floats(NormPart::rstd)};
  }
};

inline const std::vector<RowNormOperator>& row_norm_operators() {
  using Tensor = RowNormOperator::Tensor;
  constexpr Tensor x{"x", NormPart::x};
  constexpr Tensor x1{"x1", NormPart::x};
  constexpr Tensor x2{"x2", NormPart::addend};
  constexpr Tensor gamma{"gamma", NormPart::gamma};
  constexpr Tensor beta{"beta", NormPart::beta};
  constexpr Tensor y{"y", NormPart::y};
  constexpr Tensor mean{"mean", NormPart::mean};
  constexpr Tensor rstd{"rstd", NormPart::rstd};
  constexpr Tensor x_sum{"x_sum", NormPart::sum};
  static const std::vector<RowNormOperator> operators{
      {"layer_norm", true, {x, gamma, beta, y, mean, rstd}},
      {"rms_norm", false, {x, gamma, y, rstd}},
      {"add_layer_norm",
       true,
       {x1, x2, gamma, beta, {"bias", NormPart::bias}, y, mean, rstd, x_sum}},
      {"add_rms_norm", false, {x1, x2, gamma, y, rstd, x_sum}},
      {"add_rms_norm_cast", false, {x1, x2, gamma, {"y_f32", NormPart::y_f32}, y, rstd, x_sum}},
      {"deep_norm", true, {x, {"gx", NormPart::addend}, gamma, beta, y, mean, rstd}}};
  return operators;
}

inline std::vector<std::string> row_norm_names() {
  std::vector<std::string> names;
  for (const RowNormOperator& op : row_norm_operators()) names.push_back(op.name);
  return names;
}

inline const RowNormOperator& row_norm_operator(const Problem& problem) {
  return *std::ranges::find(row_norm_operators(), problem.op, &RowNormOperator::name);
}

inline RowNormProblem as_row_norm(const Problem& problem) {
  const AxisView view = problem.row_view();
  return {.dtype = problem.dtype,
          .parameter_dtype =
              problem.attribute<std::string>("param_dtype") == "f32" ? Dtype::f32 : problem.dtype,
          .rows = view.outer,
          .cols = view.dim,
          .eps = static_cast<float>(problem.attribute<double>("eps")),
          .alpha = static_cast<float>(problem.attribute_or("alpha", 1.0)),
          .centred = row_norm_operator(problem).centred,
          .full_bias = problem.attribute_or<std::string>("bias_shape", "") == "full"};
}

}  // namespace opbench
