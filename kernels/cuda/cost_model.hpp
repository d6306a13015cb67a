#pragma once

// Ranks plans by a weighted sum of things that cost time. The weights are fitted to measurements
// by bench/fit_cost_model.py; the sum orders plans, and is not a prediction of their times.

#include <array>
#include <cstddef>

#include "kernels/cuda/plan.hpp"

namespace opbench::cuda {

inline constexpr std::size_t kCostTerms = 49;
using CostTerms = std::array<double, kCostTerms>;

CostTerms cost_terms(const Workload& work, const Plan& plan, const DeviceLimits& device);
double plan_cost(const Workload& work, const Plan& plan, const DeviceLimits& device);

}  // namespace opbench::cuda
