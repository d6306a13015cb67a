#pragma once

// What an operator is. Flags, spec keys, help and validation are all derived from this.

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "kernels/problem.hpp"
#include "kernels/registry.hpp"
#include "reference/tensor.hpp"

namespace opbench {

enum class Role : std::uint8_t { input, optional_input, output };

struct TensorInfo {
  std::string name;
  Role role = Role::input;
  std::string help;
  bool is_parameter = false;  // generated as ordinary values, whatever --fill says
  const char* c_type = "T*";  // as `opbench list` shows it
};

// The default's type is the attribute's type. An integer named "axis" counts dimensions.
struct AttributeInfo {
  std::string name;
  AttributeValue fallback;
  std::string help;
  std::vector<std::string> choices;  // for text
};

// A size that a user's --call may name, and that `check` may be told about.
struct SizeInfo {
  std::string name;
  std::string help;
  std::function<std::optional<std::int64_t>(const Problem&)> value;  // none if it has no meaning
};

// Some elements of one output, as the reference has them.
struct ReferenceBlock {
  std::size_t tensor = 0;
  std::span<const std::int64_t> offsets;
  const double* values = nullptr;
  // For each element, the summed size of the terms that make it, each counted once for every f32
  // rounding it may suffer. The error bound is this times the f32 roundoff, plus output rounding.
  const double* terms = nullptr;
};

// Called from many threads at once. It must not throw.
using ReferenceSink = std::function<void(const ReferenceBlock&)>;

struct Operator {
  std::string name;
  std::string summary;
  std::vector<TensorInfo> tensors;  // the first has the case's shape and dtype
  std::vector<AttributeInfo> attributes;
  std::vector<Dtype> dtypes;
  std::vector<SizeInfo> sizes;
  std::string torch_expression;  // of the inputs and attributes, by name
  std::vector<std::string> hard_fills = {"uniform", "wide", "offset", "zeros"};  // for `check`
  std::function<AxisView(const Problem&)> slices;  // of the first tensor, if it has any

  // One type for each tensor. Throws UsageError if the operator is undefined for the problem.
  std::function<std::vector<TensorType>(const Problem&)> tensor_types;
  // The outputs that the attributes turn off.
  std::function<std::set<std::string>(const Problem&)> omitted = [](const Problem&) {
    return std::set<std::string>();
  };
  std::function<double(const Problem&)> flops;
  // Hands every output element to the sink exactly once. It reads only the inputs of `tensors`.
  std::function<void(const Problem&, std::span<const HostTensor> tensors, const ReferenceSink&)>
      reference;
};

}  // namespace opbench
