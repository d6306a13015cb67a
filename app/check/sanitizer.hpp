#pragma once

#include <optional>
#include <string>

#include "app/result/result.hpp"
#include "app/spec/case.hpp"

namespace opbench {

// Runs a case under one of compute-sanitizer's tools. If that objects, gives `plain`, the case's
// result without it, marked wrong with the objection. Throws if the tool does not work.
std::optional<Result> sanitize(Case test, Result plain, const std::string& tool);

}  // namespace opbench
