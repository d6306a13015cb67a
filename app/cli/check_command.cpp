#include <fmt/ranges.h>

#include <chrono>
#include <cmath>

#include "app/check/diagnosis.hpp"
#include "app/check/sanitizer.hpp"
#include "app/cli/commands.hpp"
#include "app/report/summary.hpp"
#include "app/run/worker.hpp"
#include "app/spec/keys.hpp"
#include "app/spec/text.hpp"
#include "reference/number_format.hpp"
#include "reference/usage_error.hpp"

namespace opbench {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr double kSmallestProbe = 1 << 10;
constexpr double kLargestProbe = 1 << 22;
// A call on a small input that takes this long is a hang. Python may compile for each new shape.
constexpr double kHangSeconds = 5;
constexpr double kPythonHangSeconds = 60;
// One GPU thread that walks a whole tensor is slow, but right.
constexpr double kSlowestElementsPerSecond = 1e6;
// A failure found as the budget ends still deserves its diagnosis.
constexpr Seconds kGrace(15);

std::vector<Case> base_cases(const CheckOptions& options) {
  Spec spec{{{"baseline", {"none"}}, {"no_time", {"true"}}}, {Sweep{}}};
  const bool shaped = options.flags.contains("shape") || options.flags.contains("input");
  if (!shaped) {
    if (options.flags.contains("axis")) fail("check chooses the axis, unless you give --shape too");
    const auto op = options.flags.find("op");
    const auto extents = op == options.flags.end() || op->second.size() != 1
                             ? std::nullopt
                             : find_operator(op->second.front()).extents;
    spec.defaults["shape"] = {shape_text(extents.value_or(Extents()).unshaped)};
  }
  for (const char* key : {"baseline", "save"}) {
    if (options.flags.contains(key)) fail("check takes no --{}", key);
  }
  std::vector<Case> cases = expand(spec, options.flags);
  if (!std::ranges::all_of(cases,
                           [&](const Case& c) {
                             return c.op == cases[0].op && c.kernel == cases[0].kernel &&
                                    c.backend.text() == cases[0].backend.text();
                           }) ||
      cases[0].backend.device == "all") {
    fail("check takes one operator, one kernel and one device");
  }
  // A file may be for f32 alone; our kernels and the libraries' are for every type.
  if (options.flags.contains("dtype") || !KernelName(cases[0].kernel).path.empty()) return cases;
  spec.defaults["dtype"] = {};
  for (const Dtype dtype : cases[0].op->dtypes)
    spec.defaults["dtype"].emplace_back(format_of(dtype).name);
  return expand(spec, options.flags);
}

class Hunt {
 public:
  Hunt(const CheckOptions& options, const Outputs& outputs, const std::vector<Case>& bases)
      : options_(options),
        outputs_(outputs),
        terminal_(outputs.terminal()),
        worker_(bases.front().backend),
        searching_(stated_assumptions(*bases.front().op)),
        probes_(bases, options.flags.contains("shape") || options.flags.contains("input"),
                searching_) {
    if (!worker_.problem().empty()) throw std::runtime_error(worker_.problem());
    if (options.sanitize && worker_.device().backend.kind != "cuda")
      fail("--sanitize is for the cuda backend");
    terminal_.say({fmt::format("Checking {} of {} on {}", bases.front().op->name,
                               bases.front().kernel, worker_.device().model),
                   Tone::strong});
  }

  ExitCode run() {
    search();
    if (options_.large) try_huge_cases();
    if (options_.sanitize) run_sanitizer();
    const ExitCode code = exit_code_of(report_);
    outputs_.write(report_, code, terminal_);
    terminal_.say({});
    terminal_.say(
        {fmt::format("{} in {}{}",
                     findings_ == 0 ? "No fault found" : counted(findings_, "fault") + " found",
                     counted(runs_, "case"),
                     stopped_early_ ? "; mend this one to see what lies behind it" : ""),
         findings_ == 0 ? Tone::good : Tone::bad});
    if (findings_ == 0 && !options_.sanitize && worker_.device().backend.kind == "cuda") {
      terminal_.say(
          {"A missing barrier may never show in results; --sanitize looks for those", Tone::faint});
    }
    return code;
  }

 private:
  [[nodiscard]] Assumptions stated_assumptions(const Operator& op) const {
    Assumptions assumptions(op);
    for (const std::string& text : options_.assumptions) assumptions.add(text);
    return assumptions;
  }

  std::optional<double> longest_call_s(const Case& test) {
    if (options_.flags.contains("timeout")) return test.timeout_s;
    // The first call of each variant may compile, or load libraries.
    if (called_.emplace(test.problem.dtype, test.defines).second) return std::nullopt;
    return (test.needs_python() ? kPythonHangSeconds : kHangSeconds) +
           std::floor(Probes::work_of(test) / kSlowestElementsPerSecond);
  }

  // Only the kernel's own time can make a hang: the reference may take far longer than it does.
  Result attempt(Case test) {
    worker_.call_timeout_s = longest_call_s(test);
    test.timeout_s = std::max(test.timeout_s, Case().timeout_s);
    CaseOutcome outcome = worker_.run(test);
    if (outcome.bad_input) throw UsageError(outcome.result.kernel.message);
    ++runs_;
    report_.run.environment.include(outcome.environment);
    return std::move(outcome.result);
  }

  void record(const Case& test, const Result& result) {
    if (result.kernel.status == Status::pass) {
      if (ids_.insert(result.id).second) report_.run.cases.push_back(result);
      if (passed_.size() < kSanitized || runs_ % 64 == 0) passed_.emplace_back(test, result);
      return;
    }
    const auto deadline = std::max(end_, Clock::now()) + kGrace;
    Finding finding = diagnose(test, result, probes_, [&](const Case& simpler) {
      return searching_.allow(simpler) && Clock::now() < deadline ? std::optional(attempt(simpler))
                                                                  : std::nullopt;
    });
    finding.test.backend.kind = worker_.device().backend.kind;
    finding.result.reproduce = command_line(finding.test);
    stopped_early_ = finding.assumption.empty();
    searching_.add(finding.assumption);
    announce(finding.result, finding.cause, finding.assumption);
  }

  void announce(Result result, const std::string& cause, const std::string& assumption) {
    const Cell verdict = case_cells(result).front();
    terminal_.say({});
    terminal_.say({fmt::format("{} {}: {}", verdict.text, ++findings_, cause), verdict.tone});
    terminal_.say({"  " + result.kernel.message});
    terminal_.say({"  reproduce: " + result.reproduce});
    if (!assumption.empty())
      terminal_.say(
          {fmt::format("  if that is by design: --assume '{}'", assumption), Tone::faint});
    result.kernel.message = cause + "; " + result.kernel.message;
    std::erase_if(report_.run.cases,
                  [&](const Result& earlier) { return earlier.id == result.id; });
    ids_.insert(result.id);
    report_.run.cases.push_back(std::move(result));
  }

  void search() {
    const auto first = probes_.next(static_cast<std::int64_t>(kSmallestProbe));
    if (!first) fail("found no case that meets the assumptions");
    const Result first_result = attempt(*first);
    // The budget starts after compiling. Sizes grow with it, so cheap faults are found first.
    const Seconds budget(options_.budget_s);
    const auto start = Clock::now();
    end_ = start + std::chrono::duration_cast<Clock::duration>(budget);
    record(*first, first_result);
    try_each_fill(*first->op);
    while (!stopped_early_ && Clock::now() < end_) {
      const double progress = std::min(1.0, 2 * (Clock::now() - start) / budget);
      const auto test = probes_.next(
          std::llround(kSmallestProbe * std::pow(kLargestProbe / kSmallestProbe, progress)));
      if (!test) break;
      record(*test, attempt(*test));
    }
  }

  // Whatever the budget, so that a busy machine does not pass a kernel on ordinary values alone.
  void try_each_fill(const Operator& op) {
    constexpr int kTries = 8;
    const auto length = [&](const Case& test) {
      return op.slices ? op.slices(test.problem).dim : 0;
    };
    for (const HardFill& fill : op.hard_fills) {
      // A single element is right in too many wrong kernels, so the longest slices are taken.
      std::optional<Case> longest;
      for (int i = 0; i < kTries && !stopped_early_; ++i) {
        auto test = probes_.next(static_cast<std::int64_t>(kSmallestProbe));
        if (!test || !test->input_files.empty()) return;
        test->fill = fill.name;
        if (searching_.allow(*test) && (!longest || length(*test) > length(*longest)))
          longest = std::move(test);
      }
      if (longest) record(*longest, attempt(*longest));
    }
  }

  void try_huge_cases() {
    const std::vector<Case> cases = probes_.huge();
    if (cases.empty() && findings_ == 0)
      fail("--large: the assumptions allow no case past 2^31 elements");
    for (const Case& test : cases) {
      if (!stopped_early_) record(test, attempt(test));
    }
  }

  // A process for each case, so a few that passed, from the smallest to the largest.
  void run_sanitizer() {
    std::ranges::sort(passed_, {}, [](const auto& entry) { return entry.second.bytes; });
    for (const char* tool : {"memcheck", "racecheck"}) {
      const std::size_t count = std::min(kSanitized, passed_.size());
      for (std::size_t i = 1; i <= count; ++i) {
        const auto& [test, result] = passed_[i * (passed_.size() - 1) / count];
        const auto objection = sanitize(test, result, tool);
        if (!objection) continue;
        announce(
            *objection,
            fmt::format("compute-sanitizer's {} objects to a case whose result was right", tool),
            "");
        break;
      }
    }
  }

  static constexpr std::size_t kSanitized = 5;

  const CheckOptions& options_;
  const Outputs& outputs_;
  Terminal terminal_;
  Worker worker_;
  Assumptions searching_;  // those stated, and those that avoid the faults found so far
  Probes probes_;
  Report report_;
  std::set<std::string> ids_;
  std::set<std::pair<Dtype, std::map<std::string, std::string>>> called_;
  std::vector<std::pair<Case, Result>> passed_;
  Clock::time_point end_;
  std::size_t runs_ = 0;
  std::size_t findings_ = 0;
  bool stopped_early_ = false;
};

}  // namespace

ExitCode check_command(const CheckOptions& options, const Outputs& outputs) {
  const std::vector<Case> bases = base_cases(options);
  outputs.check(bases.front().files_read());
  return Hunt(options, outputs, bases).run();
}

}  // namespace opbench
