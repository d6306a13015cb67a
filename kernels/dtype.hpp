#pragma once

#include <cstdint>

#include "kernels/arithmetic.hpp"

namespace opbench {

// All but the first three hold quantised codes, zero points or masks. No case has the last four.
enum class Dtype : std::uint8_t { f32, f16, bf16, i32, i8, u8, i4, e4m3fn, e5m2, boolean };

OPBENCH_HOST_DEVICE constexpr bool is_code(Dtype dtype) { return dtype > Dtype::bf16; }

// For i4, of the byte that two elements share. The even one has the low half.
OPBENCH_HOST_DEVICE constexpr int size_of(Dtype dtype) {
  if (dtype == Dtype::f32 || dtype == Dtype::i32) return 4;
  return is_code(dtype) ? 1 : 2;
}

OPBENCH_HOST_DEVICE constexpr std::int64_t bytes_of(Dtype dtype, std::int64_t elements) {
  return dtype == Dtype::i4 ? elements / 2 : elements * size_of(dtype);
}

// Where a quantiser saturates.
constexpr std::int32_t largest_code(Dtype dtype) {
  switch (dtype) {
    case Dtype::i8:
      return 127;
    case Dtype::u8:
      return 255;
    case Dtype::i4:
      return 7;
    case Dtype::e4m3fn:
      return 448;
    case Dtype::e5m2:
      return 57344;
    case Dtype::boolean:
      return 1;
    default:
      return INT32_MAX;
  }
}

}  // namespace opbench
