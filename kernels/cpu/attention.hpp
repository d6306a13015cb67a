#pragma once

#include "kernels/attention.hpp"

namespace opbench::cpu {

// Each thread allocates a few tiles of its own.
void attention(const AttentionProblem& problem, const AttentionTensors& tensors);

// Of one core, on products that stay in its registers.
double measure_flops_per_us();

}  // namespace opbench::cpu
