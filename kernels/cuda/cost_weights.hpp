#pragma once

// Written by bench/fit_cost_model.py from times on an H100, in the order of cost_terms().

#include "kernels/cuda/cost_model.hpp"

namespace opbench::cuda {

inline constexpr CostTerms kCostWeights{
    0.0137,   45.4,  10.3,  0.723,  272,    153,    9.77,  0.165,  0.112,  94.3,
    4.99,     2.55,  0.903, 0.0665, 211,    196,    5.49,  2.25,   91.9,   24.2,
    1.06,     2.37,  6.2,   71.9,   28.3,   0.669,  0.613, 1.6,    0.263,  0.00134,
    0.0349,   0.413, 0.295, 0.0016, 0.0538, 0.0962, 0.695, 0.0992, 0.0493, 0.143,
    0.000574, 0.172, 0.17,  0.282,  2.39,   0.11,   1.87,  0.228,  0.04};

}  // namespace opbench::cuda
