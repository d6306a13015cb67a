#include "app/cli/exit_code.hpp"

#include <algorithm>
#include <array>
#include <cstdio>

#include "app/spec/text.hpp"

namespace opbench {

ExitCode worse(ExitCode a, ExitCode b) {
  constexpr std::array kWorstFirst{ExitCode::wrong, ExitCode::usage, ExitCode::not_run,
                                   ExitCode::regressed, ExitCode::passed};
  return std::ranges::find(kWorstFirst, a) < std::ranges::find(kWorstFirst, b) ? a : b;
}

ExitCode exit_code_of(const Report& report) {
  const bool nothing_ran = report.run.cases.empty() && !report.run.shard;  // a shard may be empty
  ExitCode code = nothing_ran || !report.missing().empty() ? ExitCode::not_run : ExitCode::passed;
  for (std::size_t i = 0; i < report.run.cases.size(); ++i) {
    const Result& result = report.run.cases[i];
    if (result.kernel.status == Status::wrong) return ExitCode::wrong;
    if (!result.all_ran()) code = worse(code, ExitCode::not_run);
    const Judgement* judgement = report.judgement(i);
    if (judgement == nullptr) continue;
    if (judgement->change == Change::slower) code = worse(code, ExitCode::regressed);
    if (judgement->change == Change::unmeasured) code = worse(code, ExitCode::not_run);
    if (judgement->change == Change::incomparable) code = worse(code, ExitCode::usage);
  }
  return code;
}

void print_error(std::string_view message) {
  std::fputs(("opbench: " + printable(message) + "\n").c_str(), stderr);
}

}  // namespace opbench
