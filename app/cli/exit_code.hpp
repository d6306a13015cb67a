#pragma once

#include <cstdint>
#include <string_view>

#include "app/report/report.hpp"

namespace opbench {

enum class ExitCode : std::uint8_t { passed = 0, wrong = 1, usage = 2, regressed = 3, not_run = 4 };

// The one to report when both apply.
ExitCode worse(ExitCode a, ExitCode b);

ExitCode exit_code_of(const Report& report);

// The one line on standard error that goes with a failure.
void print_error(std::string_view message);

}  // namespace opbench
