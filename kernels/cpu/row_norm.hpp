#pragma once

#include "kernels/row_norm.hpp"

namespace opbench::cpu {

// Pointers need only their elements' alignment.
void row_norm(const RowNormProblem& problem, const RowNormTensors& tensors);

}  // namespace opbench::cpu
