#include "app/check/sanitizer.hpp"

#include <fmt/ranges.h>

#include <filesystem>

#include "app/spec/text.hpp"
#include "app/system/process.hpp"
#include "reference/usage_error.hpp"

namespace opbench {

std::optional<Result> sanitize(Case test, Result plain, const std::string& tool) {
  test.exact_buffers = true;
  test.repeats = 1;
  test.timeout_s = Case().timeout_s;
  std::vector<std::string> command{find_cuda_tool("compute-sanitizer"),
                                   "--tool",
                                   tool,
                                   "--target-processes",
                                   "all",
                                   "--report-api-errors",
                                   "no",
                                   std::filesystem::read_symlink("/proc/self/exe")};
  for (const std::string& argument : arguments_of(test)) command.push_back(argument);
  const std::string output = run_to_end(command).output;

  constexpr std::string_view kPrefix = "=========";
  constexpr std::size_t kLinesShown = 3;
  std::vector<std::string> report;
  std::string summary;
  for (const std::string& line : split(output, '\n')) {
    const std::string_view text =
        line.starts_with(kPrefix) ? trim(std::string_view(line).substr(kPrefix.size())) : "";
    if (text.find("SUMMARY:") != std::string::npos) {
      summary = text;
    } else if (!text.empty() && text != "COMPUTE-SANITIZER" && report.size() < kLinesShown) {
      report.emplace_back(text);
    }
  }
  if (summary.empty())
    fail<std::runtime_error>("compute-sanitizer did not finish: {}", quote(trim(output)));
  if (summary.find("SUMMARY: 0 ") != std::string::npos) return std::nullopt;
  plain.id += "/sanitizer=" + tool;
  plain.kernel.status = Status::wrong;
  plain.kernel.message = fmt::format("{}: {}", tool, fmt::join(report, " "));
  plain.reproduce = fmt::format("compute-sanitizer --tool {} --target-processes all {}", tool,
                                command_line(test));
  return plain;
}

}  // namespace opbench
