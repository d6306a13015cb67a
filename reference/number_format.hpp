#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "kernels/dtype.hpp"

namespace opbench {

struct NumberFormat {
  Dtype dtype;
  std::string_view name;
  std::array<std::string_view, 4> aliases;  // the first is PyTorch's name
  double roundoff;         // the largest relative error of one rounding; 0 for integers
  double smallest_normal;  // 1 for integers
  double largest = largest_code(dtype);
  double lowest = -largest;

  // The gap between the two representable numbers around `value`.
  [[nodiscard]] double spacing_at(double value) const;
  // The nearest code, ties to even, saturating, and 0 for NaN.
  [[nodiscard]] double quantise(double value) const;
};

inline constexpr std::array<NumberFormat, 10> kNumberFormats{{
    {Dtype::f32, "f32", {"float32", "fp32", "float", "single"}, 0x1p-24, 0x1p-126, 0x1.fffffep127},
    {Dtype::f16, "f16", {"float16", "fp16", "half"}, 0x1p-11, 0x1p-14, 65504},
    {Dtype::bf16, "bf16", {"bfloat16", "bfloat"}, 0x1p-8, 0x1p-126, 0x1.fep127},
    {.dtype = Dtype::i32,
     .name = "i32",
     .aliases = {"int32"},
     .smallest_normal = 1,
     .lowest = INT32_MIN},
    {.dtype = Dtype::i8, .name = "i8", .aliases = {"int8"}, .smallest_normal = 1, .lowest = -128},
    {.dtype = Dtype::u8, .name = "u8", .aliases = {"uint8"}, .smallest_normal = 1, .lowest = 0},
    {.dtype = Dtype::i4, .name = "i4", .aliases = {"uint8"}, .smallest_normal = 1, .lowest = -8},
    {Dtype::e4m3fn, "e4m3fn", {"float8_e4m3fn"}, 0x1p-4, 0x1p-6},
    {Dtype::e5m2, "e5m2", {"float8_e5m2"}, 0x1p-3, 0x1p-14},
    {.dtype = Dtype::boolean,
     .name = "bool",
     .aliases = {"bool"},
     .smallest_normal = 1,
     .lowest = 0},
}};

constexpr const NumberFormat& format_of(Dtype dtype) {
  return kNumberFormats.at(static_cast<std::size_t>(dtype));
}

// values[i] = data[offsets[i]]
void gather(Dtype dtype, const std::byte* data, std::span<const std::int64_t> offsets,
            double* values);

// data[i] = values[i], rounded once to nearest even. Codes are quantised.
void round_into(Dtype dtype, std::span<const double> values, std::byte* data);

}  // namespace opbench
