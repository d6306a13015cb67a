#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "app/cli/exit_code.hpp"
#include "app/report/terminal.hpp"

namespace opbench {

struct OutputFormat {
  const char* name;
  const char* help;
  std::string (*render)(const Report&);
};

// The result file first.
const std::vector<OutputFormat>& output_formats();

// The files that a command was asked to write.
struct Outputs {
  std::map<std::string, std::string> paths;  // by format; "-" is standard output
  std::string color = "auto";

  // Throws UsageError if a file cannot be written, or would replace another or one of `inputs`.
  void check(const std::vector<std::string>& inputs) const;

  // On standard error if a file has standard output.
  [[nodiscard]] Terminal terminal() const;

  // The first that is an ordinary file.
  [[nodiscard]] std::optional<std::filesystem::path> main_file() const;

  void write(const Report& report, ExitCode code, Terminal& terminal) const;
};

}  // namespace opbench
