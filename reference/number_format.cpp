#include "reference/number_format.hpp"

#include <bit>
#include <cmath>
#include <type_traits>

#include "reference/element_type.hpp"

namespace opbench {
namespace {

// Rounding to odd keeps enough of what was cut off for a second rounding to be the correct one.
float round_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  if (std::isnan(value) || static_cast<double>(nearest) == value) return nearest;
  const std::uint32_t overshoot = std::abs(static_cast<double>(nearest)) > std::abs(value) ? 1 : 0;
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(nearest) - overshoot) | 1U);
}

}  // namespace

void gather(Dtype dtype, const std::byte* data, std::span<const std::int64_t> offsets,
            double* values) {
  with_element_type(dtype, [&]<class T>(T) {
    const auto* elements = reinterpret_cast<const T*>(data);
    for (const std::int64_t offset : offsets) *values++ = static_cast<float>(elements[offset]);
  });
}

void round_into(Dtype dtype, std::span<const double> values, std::byte* data) {
  with_element_type(dtype, [&]<class T>(T) {
    auto* elements = reinterpret_cast<T*>(data);
    for (const double value : values) {
      *elements++ = T(std::is_same_v<T, float> ? static_cast<float>(value) : round_to_odd(value));
    }
  });
}

}  // namespace opbench
