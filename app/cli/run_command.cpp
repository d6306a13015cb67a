#include <unistd.h>

#include "app/cli/commands.hpp"
#include "app/report/case_report.hpp"
#include "app/result/json.hpp"
#include "app/run/worker.hpp"
#include "app/spec/text.hpp"
#include "app/system/files.hpp"
#include "reference/usage_error.hpp"

namespace opbench {

ExitCode run_command(const RunOptions& options) {
  const Case test = make_case(options.settings);
  if (!options.json.empty()) check_writable(options.json);
  for (const auto& [name, path] : test.input_files) {
    if (same_file(path, options.json)) fail("--json would overwrite the input {}", quote(path));
  }

  Worker worker(test.backend);
  const CaseOutcome outcome = worker.run(test);
  const Result& result = outcome.result;
  if (outcome.bad_input) throw UsageError(result.kernel.message);
  if (!options.json.empty()) {
    write_file(options.json, result_file_text({outcome.environment, {result}}));
  }
  if (result.kernel.status == Status::error) throw std::runtime_error(result.kernel.message);
  const int terminal = options.json == "-" ? STDERR_FILENO : STDOUT_FILENO;
  write_all(terminal, case_report(result, Painter(options.color, terminal)), "the report");
  return exit_code_of(result);
}

}  // namespace opbench
