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
  std::array<std::string_view, 4> aliases;
  double roundoff;  // the largest relative error of one rounding
  double smallest_normal;
  double largest;
};

inline constexpr std::array<NumberFormat, 3> kNumberFormats{{
    {Dtype::f32, "f32", {"float32", "fp32", "float", "single"}, 0x1p-24, 0x1p-126, 0x1.fffffep127},
    {Dtype::f16, "f16", {"float16", "fp16", "half"}, 0x1p-11, 0x1p-14, 65504},
    {Dtype::bf16, "bf16", {"bfloat16", "bfloat"}, 0x1p-8, 0x1p-126, 0x1.fep127},
}};

constexpr const NumberFormat& format_of(Dtype dtype) {
  return kNumberFormats.at(static_cast<std::size_t>(dtype));
}

// values[i] = data[offsets[i]]
void gather(Dtype dtype, const std::byte* data, std::span<const std::int64_t> offsets,
            double* values);

// data[i] = values[i], rounded once to nearest even
void round_into(Dtype dtype, std::span<const double> values, std::byte* data);

}  // namespace opbench
