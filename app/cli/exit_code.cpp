#include "app/cli/exit_code.hpp"

#include <algorithm>
#include <array>

namespace opbench {

ExitCode worse(ExitCode a, ExitCode b) {
  constexpr std::array kWorstFirst{ExitCode::wrong, ExitCode::usage, ExitCode::not_run,
                                   ExitCode::regressed, ExitCode::passed};
  return std::ranges::find(kWorstFirst, a) < std::ranges::find(kWorstFirst, b) ? a : b;
}

ExitCode exit_code_of(const Result& result) {
  if (result.kernel.status == Status::wrong) return ExitCode::wrong;
  const bool all_ran =
      result.kernel.status == Status::pass &&
      std::ranges::count(result.baselines, Status::error, &Measurement::status) == 0;
  return all_ran ? ExitCode::passed : ExitCode::not_run;
}

}  // namespace opbench
