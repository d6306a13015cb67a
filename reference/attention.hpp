#pragma once

#include "reference/operator.hpp"

namespace opbench::attention {

enum Tensor : std::uint8_t { kQ, kK, kV, kMask, kY };

void reference(const Problem& problem, std::span<const HostTensor> tensors,
               const ReferenceSink& sink);

std::string in_torch(const Problem& problem);

}  // namespace opbench::attention
