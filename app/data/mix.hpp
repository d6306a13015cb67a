#pragma once

#include <cstdint>

#include "kernels/arithmetic.hpp"

namespace opbench {

// Output number `index` of the SplitMix64 generator started at `seed`. Any output can be had
// directly, so results do not depend on how work is divided.
OPBENCH_HOST_DEVICE constexpr std::uint64_t mix(std::uint64_t seed, std::uint64_t index) {
  std::uint64_t bits = seed + (index + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

}  // namespace opbench
