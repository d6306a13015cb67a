#pragma once

// What the softmaxes' backward operators take from the forward ones.

#include "reference/slices.hpp"

namespace opbench {

// Hands the result to the sink as tensor number `output`. The sink may write over x.
void softmax_reference(const Problem& problem, const HostTensor& x, std::size_t output,
                       const ReferenceSink& sink);

// Eigen's exp stops short of 0.
Values underflowing_exp(const Values& arguments);

// The roundings of a fast exp at these arguments.
Values exp_roundings(const Values& arguments);

}  // namespace opbench
