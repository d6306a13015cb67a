#pragma once

// What an operator is. Flags, spec keys, help and validation are all derived from this.

#include <algorithm>
#include <array>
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

// A derived input is one that a forward pass would have made.
enum class Role : std::uint8_t { input, optional_input, derived_input, output };

struct ValueRange {
  double low;
  double high;
};

inline auto between(double low, double high) {
  return [=](const Problem&) { return ValueRange{low, high}; };
}

struct TensorInfo {
  std::string name;
  Role role = Role::input;
  std::string help;
  bool is_parameter = false;  // generated as ordinary values, whatever --fill says
  const char* c_type = "T*";  // as `opbench list` shows it
  // For a parameter that may not be any number: it is drawn evenly from this.
  std::function<ValueRange(const Problem&)> range;
  std::string overwrites;  // the input whose memory this output takes, if any
  std::map<std::string, std::string> fills_instead;  // for a --fill that does not suit it
};

// A --fill that `check` tries.
struct HardFill {
  std::string name;
  std::string fault;  // what it means if only this fill fails, where that is known
};

// The default's type is the attribute's type. An integer named "axis" counts dimensions.
struct AttributeInfo {
  std::string name;
  AttributeValue fallback;
  std::string help;
  std::vector<std::string> choices;  // for text
  // A default that depends on the shape. The fallback then only describes it.
  std::function<AttributeValue(const Problem&)> of_shape;
  bool may_be_negative = true;

  [[nodiscard]] AttributeValue default_for(const Problem& problem) const {
    return of_shape ? of_shape(problem) : fallback;
  }
  [[nodiscard]] AttributeValue example() const { return default_for({.shape = {1}}); }
};

inline AttributeInfo eps_attribute(double fallback,
                                   std::string help = "added to the variance, inside the root") {
  return {.name = "eps", .fallback = fallback, .help = std::move(help), .may_be_negative = false};
}

// A size that a user's --call may name, and that `check` may be told about.
struct SizeInfo {
  std::string name;
  std::string help;
  std::function<std::optional<std::int64_t>(const Problem&)> value;  // none if it has no meaning
};

using Sizes = std::vector<std::int64_t>;

// The sizes that `check` varies, of which the second is reduced over. Each is named as in `sizes`,
// or not at all. The work grows as their product.
struct Extents {
  std::vector<std::string> names;
  std::function<Sizes(const Problem&)> of;
  // A size is 0 if the kernel is not told about it. Attributes at their shape's default are absent.
  std::function<void(Problem&, const Sizes&)> resize;
  Shape unshaped = {1, 11531520};  // never run; it suits every usual number of groups
  std::vector<Sizes> huge;         // past 2^31 elements, if long or many rows will not do
};

// Three sizes as [outer, dim, inner], with 1 for 0.
inline AxisView view_of(const Sizes& sizes) {
  const auto size = [&](int i) { return std::max<std::int64_t>(sizes[i], 1); };
  return {size(0), size(1), size(2)};
}

// Some elements of one output, as the reference has them.
struct ReferenceBlock {
  std::size_t tensor = 0;
  std::span<const std::int64_t> offsets;
  const double* values = nullptr;  // for quantised codes, before rounding and saturating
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
  std::optional<Extents> extents;  // for an operator that has no axis
  // Python statements that see `torch`, the inputs and the attributes, and assign the outputs, all
  // by name. Only the first output is required.
  std::function<std::string(const Problem&)> in_torch;
  std::vector<HardFill> hard_fills = {{"uniform"}, {"wide"}, {"offset"}, {"zeros"}};
  std::function<AxisView(const Problem&)> slices;  // of the first tensor, if it has any

  // What an input's file, of f32 or of whole numbers, says about attributes that were not given.
  std::function<std::map<std::string, AttributeValue>(const std::string& tensor, const TensorType&)>
      attributes_of_file;

  // One type for each tensor. Throws UsageError if the operator is undefined for the problem.
  std::function<std::vector<TensorType>(const Problem&)> tensor_types;
  // The tensors that the attributes turn off, or that go with those the user left out.
  std::function<std::set<std::string>(const Problem&)> omitted = [](const Problem&) {
    return std::set<std::string>();
  };
  std::function<double(const Problem&)> flops;
  bool multiplies_matrices = false;  // so that its flops can set the floor
  // Hands the derived inputs to the sink, after all inputs were generated or read. Throws
  // UsageError if the operator is undefined for their values.
  std::function<void(const Problem&, std::span<const HostTensor> tensors, const ReferenceSink&)>
      derive;
  // Hands every output element to the sink exactly once. It reads only the inputs of `tensors`.
  std::function<void(const Problem&, std::span<const HostTensor> tensors, const ReferenceSink&)>
      reference;
};

}  // namespace opbench
