#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <span>
#include <vector>

namespace opbench {

using Shape = std::vector<std::int64_t>;

inline constexpr std::int64_t kMaxElements = std::int64_t{1} << 48;

inline std::int64_t element_count(std::span<const std::int64_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies<>());
}

// A contiguous tensor seen as [outer, dim, inner]. A "slice" is the `dim` elements that one
// reduction covers; they lie `inner` elements apart.
struct AxisView {
  std::int64_t outer = 1;
  std::int64_t dim = 1;
  std::int64_t inner = 1;

  [[nodiscard]] std::int64_t slices() const { return outer * inner; }
  [[nodiscard]] std::int64_t elements() const { return outer * dim * inner; }
};

inline AxisView view_along(std::span<const std::int64_t> shape, std::size_t axis) {
  return {element_count(shape.first(axis)), shape[axis], element_count(shape.subspan(axis + 1))};
}

}  // namespace opbench
