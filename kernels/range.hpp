#pragma once

#include <cstdint>

#include "kernels/arithmetic.hpp"

namespace opbench {

struct Range {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  [[nodiscard]] OPBENCH_HOST_DEVICE constexpr std::int64_t size() const { return end - begin; }
};

// One of `parts` consecutive, nearly equal shares of [0, count).
OPBENCH_HOST_DEVICE constexpr Range share_of(std::int64_t count, std::int64_t parts,
                                             std::int64_t part) {
  const std::int64_t size = count / parts;
  const std::int64_t larger_parts = count % parts;
  const std::int64_t begin = part * size + (part < larger_parts ? part : larger_parts);
  return {begin, begin + size + (part < larger_parts ? 1 : 0)};
}

}  // namespace opbench
