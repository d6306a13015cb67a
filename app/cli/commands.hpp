#pragma once

// What each command does once its flags are read. They throw UsageError for a bad request.

#include <optional>
#include <string>
#include <vector>

#include "app/cli/exit_code.hpp"
#include "app/cli/outputs.hpp"
#include "app/spec/sweep.hpp"

namespace opbench {

struct RunOptions {
  Choices flags;
  std::optional<std::string> config;
  std::vector<std::string> filters;
  std::optional<std::string> shard;
  std::optional<std::string> gate;
  std::optional<double> threshold;
  bool dry_run = false;
  bool resume = false;
};

ExitCode run_command(const RunOptions& options, Outputs outputs);

struct CheckOptions {
  Choices flags;
  std::vector<std::string> assumptions;
  double budget_s = 10;
  bool large = false;
  bool sanitize = false;
};

ExitCode check_command(const CheckOptions& options, const Outputs& outputs);

// Everything, or one operator if it is named.
ExitCode list_command(const std::string& op, const std::string& color);

ExitCode compare_command(const std::string& before, const std::string& after,
                         std::optional<double> threshold, const Outputs& outputs);
// With a threshold, also gates each kernel against its baselines.
ExitCode report_command(const std::string& path, std::optional<double> threshold,
                        const Outputs& outputs);
ExitCode merge_command(const std::vector<std::string>& paths, Outputs outputs);

}  // namespace opbench
