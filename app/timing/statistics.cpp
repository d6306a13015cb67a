#include "app/timing/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

namespace opbench {

Summary summarize(std::span<const double> samples) {
  std::vector<double> sorted(samples.begin(), samples.end());
  std::ranges::sort(sorted);
  const std::size_t count = sorted.size();
  const double median = (sorted[(count - 1) / 2] + sorted[count / 2]) / 2;
  if (count == 1) return {median, std::numeric_limits<double>::infinity()};

  // The number of samples below the true median is binomial, whatever their distribution.
  const auto n = static_cast<double>(count);
  const auto outside = static_cast<std::size_t>(std::max(0.0, (n - 1 - 1.96 * std::sqrt(n)) / 2));
  return {median, (sorted[count - 1 - outside] - sorted[outside]) / 2 / median};
}

}  // namespace opbench
