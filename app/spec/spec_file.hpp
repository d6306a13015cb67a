#pragma once

#include <string>

#include "app/spec/sweep.hpp"

namespace opbench {

// Throws UsageError, naming the file and the place in it.
Spec read_spec(const std::string& path);

// A JSON Schema for spec files, from the keys and operators of this build.
std::string spec_schema();

}  // namespace opbench
