#include "app/cli/outputs.hpp"

#include <unistd.h>

#include "app/result/json.hpp"
#include "app/spec/text.hpp"
#include "app/system/files.hpp"
#include "reference/usage_error.hpp"

namespace opbench {
namespace {

namespace fs = std::filesystem;

// However many runs fail in a row, the file from before the first is kept until one passes.
std::optional<fs::path> protect_earlier_results(const fs::path& path, ExitCode code) {
  fs::path copy = fs::path(path) += ".before-failure";
  if (code == ExitCode::passed || !is_replaceable(path) || !fs::exists(path)) return std::nullopt;
  if (!fs::exists(copy)) write_file(copy, read_file(path, kMaxResultBytes));
  return copy;
}

}  // namespace

const std::vector<OutputFormat>& output_formats() {
  static const std::vector<OutputFormat> formats{
      {"json", "The result file",
       [](const Report& report) { return result_file_text(report.run); }},
      {"csv", "A row for each case", csv_report},
      {"junit", "JUnit XML, for a CI system's test view", junit_report},
      {"markdown", "A summary for a pull request or a job page", markdown_report},
      {"html", "One offline page with charts and a sortable table", html_report}};
  return formats;
}

void Outputs::check(const std::vector<std::string>& inputs) const {
  std::vector<std::string> taken;
  for (const auto& [format, path] : paths) {
    check_writable(path);
    const auto clashes = [&](const std::string& other) {
      return is_replaceable(path) ? same_file(path, other)
                                  : is_standard_output(path) && is_standard_output(other);
    };
    if (std::ranges::any_of(inputs, clashes))
      fail("--{} would overwrite the input {}", format, quote(path));
    if (std::ranges::any_of(taken, clashes)) fail("two reports would both go to {}", quote(path));
    taken.push_back(path);
  }
}

Terminal Outputs::terminal() const {
  const bool taken = std::ranges::any_of(
      paths, [](const auto& entry) { return is_standard_output(entry.second); });
  return {color, taken ? STDERR_FILENO : STDOUT_FILENO};
}

std::optional<fs::path> Outputs::main_file() const {
  for (const OutputFormat& format : output_formats()) {
    const auto found = paths.find(format.name);
    if (found != paths.end() && is_replaceable(found->second)) return found->second;
  }
  return std::nullopt;
}

void Outputs::write(const Report& report, ExitCode code, Terminal& terminal) const {
  const auto result_file = paths.find("json");
  const auto kept = result_file == paths.end() ? std::nullopt
                                               : protect_earlier_results(result_file->second, code);
  for (const OutputFormat& format : output_formats()) {
    if (paths.contains(format.name)) write_file(paths.at(format.name), format.render(report));
  }
  if (kept) terminal.say({"The earlier result file is kept as " + kept->string(), Tone::faint});
  if (result_file != paths.end() && code == ExitCode::passed &&
      is_replaceable(result_file->second)) {
    fs::remove(result_file->second + ".before-failure");
  }
}

}  // namespace opbench
