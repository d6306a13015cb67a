#pragma once

#include <string>
#include <string_view>

namespace opbench {

// Turns preprocessed BANG C into C++ for the simulator: launches become calls, and on-chip arrays
// make themselves known. Lines stay where they were. Throws UsageError for what it cannot read.
std::string rewrite_bang(std::string_view preprocessed);

}  // namespace opbench
