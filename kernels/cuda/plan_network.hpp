#pragma once

// A small neural network that ranks plans, fitted to measurements by bench/fit_plan_network.py. It
// gives the log of a plan's time, but for a constant that is the same for all plans of one case.

#include <span>

namespace opbench::cuda {

struct PlanNetwork {
  // Features are held within the range that was measured, which is then mapped to [-1, 1].
  std::span<const float> lowest;
  std::span<const float> highest;
  std::span<const int> widths;  // of each layer's output
  // For each layer its biases, then a row of weights for each input.
  std::span<const float> weights;

  // Any features after those that it was fitted to are ignored.
  [[nodiscard]] double operator()(std::span<const double> features) const;
};

}  // namespace opbench::cuda
