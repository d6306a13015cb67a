#include <csignal>
#include <numeric>
#include <unordered_set>

#include "app/cli/commands.hpp"
#include "app/result/journal.hpp"
#include "app/result/json.hpp"
#include "app/run/scheduler.hpp"
#include "app/spec/selection.hpp"
#include "app/spec/spec_file.hpp"
#include "app/spec/text.hpp"
#include "app/system/files.hpp"
#include "reference/usage_error.hpp"

namespace opbench {
namespace {

// A suspect must be slow in this many further processes before the gate fails it.
constexpr int kRetrials = 2;

extern "C" void mention_resume(int signal) {
  constexpr std::string_view kHint = "\nopbench: interrupted; add --resume to go on from here\n";
  [[maybe_unused]] const auto ignored = write(STDERR_FILENO, kHint.data(), kHint.size());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

// Each shard needs files of its own.
void name_shard_files(Outputs& outputs, const Shard& shard, bool launched_together) {
  constexpr std::string_view kPlaceholder = "{shard}";
  for (auto& [format, path] : outputs.paths) {
    if (const auto at = path.find(kPlaceholder); at != std::string::npos) {
      path.replace(at, kPlaceholder.size(), std::to_string(shard.index));
    } else if (launched_together && shard.count > 1 && is_replaceable(path)) {
      fail("every shard would write {}; put {} in the name", quote(path), kPlaceholder);
    }
  }
}

class RunCommand {
 public:
  RunCommand(const RunOptions& options, Outputs outputs)
      : options_(options), outputs_(std::move(outputs)), terminal_(outputs_.terminal()) {
    cases_ =
        expand(options.config ? read_spec(*options.config) : Spec{{}, {Sweep{}}}, options.flags);
    if (options.shard) {
      report_.run.shard = parse_shard(*options.shard);
      name_shard_files(outputs_, *report_.run.shard, canonical_name(*options.shard) == "auto");
    }
    check_request();
    if (options.gate) earlier_ = read_run(*options.gate);
    select_cases();
  }

  ExitCode list() const {
    std::string text;
    for (const Case& test : cases_) text += printable(case_id(test)) + "\n";
    write_file("-", text);
    return ExitCode::passed;
  }

  ExitCode run() {
    refuse_other_device();
    const bool single = cases_.size() == 1;
    const std::vector<std::size_t> pending = take_finished_cases();
    if (!single) {
      std::size_t id_width = 0;
      for (const Case& test : cases_) id_width = std::max(id_width, case_id(test).size());
      terminal_.start_table(cases_.size(), cases_.size() - pending.size(), id_width);
    }
    measure(pending, !single);

    std::exception_ptr refusal;  // the measurements are worth keeping even if the gate refuses them
    try {
      gate();
    } catch (const UsageError&) {
      refusal = std::current_exception();
    }
    const ExitCode code =
        worse(exit_code_of(report_), refusal || bad_input_ ? ExitCode::usage : ExitCode::passed);
    outputs_.write(report_, code, terminal_);
    if (journal_) journal_->remove();

    if (!single) {
      terminal_.conclude(report_);
    } else if (const Measurement& kernel = report_.run.cases[0].kernel;
               kernel.status == Status::error) {
      print_error(kernel.message);
    } else {
      terminal_.show_case(report_);
    }
    if (refusal) std::rethrow_exception(refusal);
    return code;
  }

 private:
  void check_request() const {
    std::set<std::string> inputs;
    for (const auto& path : {options_.config, options_.gate}) {
      if (path) inputs.insert(*path);
    }
    for (const Case& test : cases_) {
      for (const std::string& path : test.files_read()) inputs.insert(path);
      if (options_.threshold && !options_.gate &&
          test.baselines.value_or(std::vector<std::string>()).empty()) {
        fail("--threshold needs something to compare with: add --gate FILE or --baseline NAME");
      }
      if ((options_.threshold || options_.gate) && !test.timed &&
          options_.flags.contains("no_time")) {
        fail("a gate needs times, so it cannot run with --no-time");
      }
    }
    outputs_.check({inputs.begin(), inputs.end()});
    if (options_.resume && !outputs_.main_file()) {
      fail("--resume needs the output file of the interrupted run, such as --json FILE");
    }
  }

  void select_cases() {
    for (Case& test : cases_) {
      if (test.backend.kind != "auto") continue;
      test.backend.kind = scheduler_.worker_for(test.backend).device().backend.kind;
    }
    remove_repeats(cases_);
    separate_save_folders(cases_);
    const auto filtered_out = [&](const std::string& id) {
      return !passes_filters(options_.filters, id);
    };
    std::erase_if(cases_, [&](const Case& test) { return filtered_out(case_id(test)); });
    if (cases_.empty()) {
      throw std::runtime_error(options_.filters.empty() ? "the spec has no cases"
                                                        : "no case matches --filter");
    }

    // What this process was told to leave out is not missing.
    std::unordered_set<std::string> elsewhere;
    if (report_.run.shard) {
      for (std::string& id : keep_shard(cases_, *report_.run.shard))
        elsewhere.insert(std::move(id));
    }
    if (!earlier_) return;
    std::erase_if(earlier_->cases, [&](const Result& result) {
      return filtered_out(result.id) || elsewhere.contains(result.id);
    });
  }

  // Before the sweep, not after it.
  void refuse_other_device() {
    if (!earlier_ || cases_.empty()) return;
    const DeviceInfo& device = scheduler_.worker_for(cases_.front().backend).device();
    std::string other;
    for (const Result& result : earlier_->cases) {
      if (result.backend != device.backend.kind || !result.kernel.time_us) continue;
      if (result.device == device.model) return;
      other = result.device;
    }
    if (other.empty() || device.model.empty()) return;
    fail("cannot compare with {}: the device was {} and is {}", options_.gate.value_or(""),
         quote(other), quote(device.model));
  }

  // Returns the cases that are left to run.
  std::vector<std::size_t> take_finished_cases() {
    report_.run.cases.resize(cases_.size());
    if (auto path = outputs_.main_file(); path && cases_.size() > 1) {
      journal_.emplace(*path += ".partial", options_.resume);
      std::signal(SIGINT, mention_resume);
      if (const auto& kept = journal_->set_aside()) {
        terminal_.say({"Starting afresh; an interrupted run's cases are kept in " + kept->string(),
                       Tone::caution});
      }
    }
    std::vector<std::size_t> pending;
    for (std::size_t i = 0; i < cases_.size(); ++i) {
      const CaseOutcome* finished =
          journal_ && options_.resume
              ? journal_->find(cases_[i], scheduler_.worker_for(cases_[i].backend).device().model)
              : nullptr;
      if (finished != nullptr) {
        keep(i, *finished);
      } else {
        pending.push_back(i);
      }
    }
    if (options_.resume) {
      terminal_.say({fmt::format("Resuming: {} of {} cases are done",
                                 cases_.size() - pending.size(), cases_.size())});
    }
    return pending;
  }

  void keep(std::size_t index, CaseOutcome outcome) {
    bad_input_ = bad_input_ || outcome.bad_input;
    report_.run.environment.include(outcome.environment);
    report_.run.cases[index] = std::move(outcome.result);
  }

  void measure(const std::vector<std::size_t>& indices, bool show) {
    scheduler_.on_progress = [this](double share) { terminal_.show_reference(share); };
    scheduler_.run(cases_, indices, [&](std::size_t index, CaseOutcome outcome) {
      terminal_.show_reference(std::nullopt);
      if (journal_) journal_->record(cases_[index], outcome);
      if (show) terminal_.add_row(outcome.result);
      keep(index, std::move(outcome));
    });
  }

  void gate() {
    if (!options_.gate && !options_.threshold) return;
    const double threshold = options_.threshold.value_or(kDefaultThreshold);
    std::vector<std::size_t> suspects(cases_.size());
    std::iota(suspects.begin(), suspects.end(), 0);
    for (int trial = 0;; ++trial) {
      const Comparison& comparison = report_.comparison.emplace(
          earlier_ ? compare_runs(*earlier_, options_.gate.value_or(""), report_.run, threshold)
                   : compare_with_baselines(report_.run, threshold));
      std::erase_if(suspects,
                    [&](std::size_t i) { return comparison.cases[i].slowdown <= threshold; });
      if (suspects.empty() || trial == kRetrials) return;
      terminal_.say({fmt::format("Measuring {} again in a new process",
                                 counted(suspects.size(), "slow case")),
                     Tone::faint});
      scheduler_.dismiss_workers();
      measure(suspects, false);
    }
  }

  const RunOptions& options_;
  Outputs outputs_;
  Terminal terminal_;
  Scheduler scheduler_;
  std::vector<Case> cases_;
  std::optional<Run> earlier_;
  std::optional<Journal> journal_;
  Report report_;
  bool bad_input_ = false;
};

}  // namespace

ExitCode run_command(const RunOptions& options, Outputs outputs) {
  RunCommand command(options, std::move(outputs));
  return options.dry_run ? command.list() : command.run();
}

}  // namespace opbench
