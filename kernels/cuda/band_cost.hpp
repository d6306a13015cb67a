#pragma once

// Ranks band plans. The cost orders one case's plans, and is not a prediction of their times.

#include <array>

#include "kernels/cuda/band_plan.hpp"

namespace opbench::cuda {

// What the network is told.
using BandFeatures = std::array<double, 41>;

BandFeatures cost_terms(const BandWork& work, const BandPlan& plan, const DeviceLimits& device);
double plan_cost(const BandWork& work, const BandPlan& plan, const DeviceLimits& device);

}  // namespace opbench::cuda
