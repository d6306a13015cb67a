#pragma once

// What each command does once its flags are read. They throw UsageError for a bad request.

#include <string>

#include "app/cli/exit_code.hpp"
#include "app/spec/case.hpp"

namespace opbench {

struct RunOptions {
  Settings settings;
  std::string json;
  std::string color = "auto";
};

ExitCode run_command(const RunOptions& options);

// Everything, or one operator if it is named.
ExitCode list_command(const std::string& op, const std::string& color);

}  // namespace opbench
