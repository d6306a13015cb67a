#pragma once

#include <cstdint>

namespace opbench {

enum class Dtype : std::uint8_t { f32, f16, bf16 };

constexpr int size_of(Dtype dtype) { return dtype == Dtype::f32 ? 4 : 2; }

}  // namespace opbench
