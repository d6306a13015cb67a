#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>

#include "kernels/dtype.hpp"
#include "kernels/shape.hpp"

namespace opbench {

using AttributeValue = std::variant<bool, std::int64_t, double, std::string>;

// What is to be computed, apart from the data. Every attribute of the operator is present and
// valid, and an axis is never negative.
struct Problem {
  std::string op;
  Shape shape;
  Dtype dtype = Dtype::f32;
  std::map<std::string, AttributeValue> attributes;

  template <class T>
  [[nodiscard]] const T& attribute(const std::string& name) const {
    return std::get<T>(attributes.at(name));
  }

  // For an attribute that only some of a family of operators have.
  template <class T>
  [[nodiscard]] T attribute_or(const std::string& name, const T& absent) const {
    return attributes.contains(name) ? attribute<T>(name) : absent;
  }

  // With all the dimensions from the axis on as one row.
  [[nodiscard]] AxisView row_view() const {
    const AxisView view = axis_view();
    return {view.outer, view.dim * view.inner, 1};
  }

  [[nodiscard]] AxisView axis_view() const {
    return view_along(shape, attribute<std::int64_t>("axis"));
  }
};

}  // namespace opbench
