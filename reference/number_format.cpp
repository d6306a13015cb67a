#include "reference/number_format.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <bit>
#include <cmath>

namespace opbench {
namespace {

// Rounding to odd keeps enough of what was cut off for a second rounding to be the correct one.
float round_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  if (std::isnan(value) || static_cast<double>(nearest) == value) return nearest;
  const std::uint32_t overshoot = std::abs(static_cast<double>(nearest)) > std::abs(value) ? 1 : 0;
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(nearest) - overshoot) | 1U);
}

// Each of these reads and writes one element of an array.

template <class T>
struct Floating {
  static double get(const std::byte* data, std::int64_t at) {
    return static_cast<float>(reinterpret_cast<const T*>(data)[at]);
  }
  static void set(std::byte* data, std::int64_t at, double value) {
    reinterpret_cast<T*>(data)[at] =
        T(sizeof(T) == 4 ? static_cast<float>(value) : round_to_odd(value));
  }
};

template <class T, Dtype Type>
struct Integer {
  static double get(const std::byte* data, std::int64_t at) {
    return reinterpret_cast<const T*>(data)[at];
  }
  static void set(std::byte* data, std::int64_t at, double value) {
    reinterpret_cast<T*>(data)[at] = static_cast<T>(format_of(Type).quantise(value));
  }
};

struct Nibble {
  static double get(const std::byte* data, std::int64_t at) {
    return ((std::to_integer<int>(data[at / 2]) >> (at % 2 * 4) & 15) ^ 8) - 8;
  }
  static void set(std::byte* data, std::int64_t at, double value) {
    const auto code =
        static_cast<std::byte>(std::lround(format_of(Dtype::i4).quantise(value)) & 15);
    data[at / 2] = at % 2 == 0 ? code : data[at / 2] | code << 4;
  }
};

// Its bits, moved to where an f16 has them, give the same number times a power of two.
template <Dtype Type>
struct Float8 {
  static constexpr int kShift = Type == Dtype::e5m2 ? 8 : 7;
  static constexpr double kScale =
      format_of(Type).smallest_normal / format_of(Dtype::f16).smallest_normal;

  static double get(const std::byte* data, std::int64_t at) {
    const auto bits = std::to_integer<int>(data[at]);
    if ((bits & 0x7f) == 0x7f) return NAN;
    const auto half = static_cast<std::uint16_t>((bits & 0x80) << 8 | (bits & 0x7f) << kShift);
    return static_cast<float>(std::bit_cast<Eigen::half>(half)) * kScale;
  }
  static void set(std::byte* data, std::int64_t at, double value) {
    const auto half = std::bit_cast<std::uint16_t>(
        Eigen::half(static_cast<float>(format_of(Type).quantise(value) / kScale)));
    data[at] = static_cast<std::byte>((half >> 8 & 0x80) | (half >> kShift & 0x7f));
  }
};

template <class Visit>
void with_coding(Dtype dtype, Visit visit) {
  switch (dtype) {
    case Dtype::f32:
      return visit(Floating<float>());
    case Dtype::f16:
      return visit(Floating<Eigen::half>());
    case Dtype::bf16:
      return visit(Floating<Eigen::bfloat16>());
    case Dtype::i32:
      return visit(Integer<std::int32_t, Dtype::i32>());
    case Dtype::i8:
      return visit(Integer<std::int8_t, Dtype::i8>());
    case Dtype::u8:
      return visit(Integer<std::uint8_t, Dtype::u8>());
    case Dtype::boolean:
      return visit(Integer<std::uint8_t, Dtype::boolean>());
    case Dtype::i4:
      return visit(Nibble());
    case Dtype::e4m3fn:
      return visit(Float8<Dtype::e4m3fn>());
    case Dtype::e5m2:
      return visit(Float8<Dtype::e5m2>());
  }
}

}  // namespace

double NumberFormat::spacing_at(double value) const {
  if (roundoff == 0) return 1;
  return std::ldexp(2 * roundoff, std::ilogb(std::max(std::abs(value), smallest_normal)));
}

double NumberFormat::quantise(double value) const {
  if (std::isnan(value)) return 0;
  const double within = std::clamp(value, lowest, largest);
  const double spacing = spacing_at(within);
  return std::rint(within / spacing) * spacing;
}

void gather(Dtype dtype, const std::byte* data, std::span<const std::int64_t> offsets,
            double* values) {
  with_coding(dtype, [&](auto coding) {
    for (const std::int64_t offset : offsets) *values++ = coding.get(data, offset);
  });
}

void round_into(Dtype dtype, std::span<const double> values, std::byte* data) {
  with_coding(dtype, [&](auto coding) {
    for (std::int64_t i = 0; i < std::ssize(values); ++i) coding.set(data, i, values[i]);
  });
}

}  // namespace opbench
