#pragma once

#include <cstddef>

#include "kernels/softmax.hpp"

namespace opbench::cpu {

// Bounded whatever the tensor's size, and independent of the number of threads.
std::size_t softmax_workspace_bytes(const SoftmaxProblem& problem);

// `x` and `y` need only the alignment of an element; `workspace` is aligned to 256 bytes.
// Probabilities under about 2e-38 become zero. Each thread uses about 300 KiB of stack.
void softmax(const SoftmaxProblem& problem, const void* x, void* y, void* workspace);

}  // namespace opbench::cpu
