// The commands that work on result files and run nothing.

#include <future>

#include "app/cli/commands.hpp"
#include "app/result/json.hpp"
#include "app/result/merge.hpp"

namespace opbench {
namespace {

ExitCode deliver(const Report& report, const Outputs& outputs, bool every_case) {
  Terminal terminal = outputs.terminal();
  const ExitCode code = exit_code_of(report);
  outputs.write(report, code, terminal);
  if (every_case) {
    std::size_t id_width = 0;
    for (const Result& result : report.run.cases) id_width = std::max(id_width, result.id.size());
    terminal.start_table(report.run.cases.size(), 0, id_width);
    for (const Result& result : report.run.cases) terminal.add_row(result);
  }
  terminal.conclude(report);
  return code;
}

}  // namespace

ExitCode compare_command(const std::string& before, const std::string& after,
                         std::optional<double> threshold, const Outputs& outputs) {
  outputs.check({before, after});
  auto reading = std::async(std::launch::async, read_run, after);
  const Run earlier = read_run(before);
  Report report{reading.get(), {}};
  report.comparison =
      compare_runs(earlier, before, report.run, threshold.value_or(kDefaultThreshold));
  return deliver(report, outputs, false);
}

ExitCode report_command(const std::string& path, std::optional<double> threshold,
                        const Outputs& outputs) {
  outputs.check({path});
  Report report{read_run(path), {}};
  if (threshold) report.comparison = compare_with_baselines(report.run, *threshold);
  return deliver(report, outputs, outputs.paths.empty());
}

ExitCode merge_command(const std::vector<std::string>& paths, Outputs outputs) {
  if (outputs.paths.empty()) outputs.paths["json"] = "-";
  outputs.check(paths);
  return deliver({merge_files(paths), {}}, outputs, false);
}

}  // namespace opbench
