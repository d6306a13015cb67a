#include "kernels/cuda/plan_network.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace opbench::cuda {

double PlanNetwork::operator()(std::span<const double> features) const {
  constexpr std::size_t kWidest = 64;
  std::array<float, kWidest> values{};
  std::size_t count = lowest.size();
  for (std::size_t i = 0; i < count; ++i) {
    const double share = (features[i] - lowest[i]) / std::max(highest[i] - lowest[i], 1e-6F);
    values.at(i) = static_cast<float>(2 * std::clamp(share, 0.0, 1.0) - 1);
  }
  const float* weight = weights.data();
  std::array<float, kWidest> sums{};
  for (const int width : widths) {
    std::copy_n(weight, width, sums.begin());
    weight += width;
    for (std::size_t from = 0; from < count; ++from, weight += width) {
      for (int to = 0; to < width; ++to) sums[to] += values[from] * weight[to];
    }
    for (int i = 0; i < width; ++i) values[i] = sums[i] / (1 + std::abs(sums[i]));
    count = width;
  }
  return sums[0];
}

}  // namespace opbench::cuda
