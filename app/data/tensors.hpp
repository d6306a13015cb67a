#pragma once

#include <vector>

#include "app/spec/case.hpp"

namespace opbench {

// In the operator's order: inputs read or generated, and outputs blank.
std::vector<HostTensor> make_tensors(const Case& test);

}  // namespace opbench
