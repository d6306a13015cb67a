#include "app/run/worker.hpp"

#include <fmt/format.h>
#include <sys/socket.h>

#include <array>
#include <nlohmann/json.hpp>

#include "app/run/channel.hpp"
#include "app/run/trial.hpp"
#include "app/run/worker_main.hpp"
#include "app/spec/keys.hpp"
#include "app/spec/text.hpp"
#include "app/system/process.hpp"
#include "app/version.hpp"
#include "kernels/implementation.hpp"

namespace opbench {
namespace {

constexpr double kStartSeconds = 120;

std::array<Descriptor, 2> socket_pair() {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "cannot make a socket");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

std::chrono::steady_clock::time_point deadline_in(double seconds) {
  return std::chrono::steady_clock::now() +
         std::chrono::microseconds(static_cast<std::int64_t>(seconds * 1e6));
}

std::string code_of(const Case& test, const std::string& baseline) {
  return (baseline.empty() ? test.kernel : baseline) + " " + test.call_for(!baseline.empty());
}

}  // namespace

struct Worker::Failure : std::runtime_error {
  using std::runtime_error::runtime_error;

  Stage stage;
  bool bad_input = false;
  bool process_reusable = false;
};

struct Worker::Process {
  Process(const BackendName& backend, std::array<Descriptor, 2> ends)
      : channel(std::move(ends[0])),
        child({kWorkerCommand, backend.text()}, ends[1].get(), kWorkerDescriptor) {}

  // The next message that is not a stage or progress. Throws Failure.
  Json answer(double seconds, std::optional<double> call_seconds, const Progress& tell) {
    const auto end = deadline_in(seconds);
    auto deadline = end;
    Stage stage;
    Json message;
    try {
      while (true) {
        message = channel.receive(deadline);
        if (message.contains("stage")) {
          stage = {message["stage"], message["activity"]};
          const bool limited = call_seconds && stage.activity == Stage::Activity::calling_once;
          deadline = limited ? std::min(end, deadline_in(*call_seconds)) : end;
        } else if (message.contains("progress")) {
          tell(message["progress"]);
        } else {
          break;
        }
      }
      if (message.is_null()) message["failure"] = "the worker " + child.wait_for_end();
    } catch (const DeadlinePassed&) {
      message["failure"] = call_seconds && deadline < end
                               ? fmt::format("one call timed out after {} s", *call_seconds)
                               : fmt::format("timed out after {} s", seconds);
    }
    if (!message.contains("failure")) return message;
    Failure failure(message["failure"].get<std::string>());
    failure.stage = std::move(stage);
    failure.bad_input = message.value("bad_input", false);
    failure.process_reusable = message.value("reusable", false);
    throw Failure(failure);
  }

  Channel channel;
  ChildProcess child;
  bool used = false;
  std::optional<std::string> python;  // the interpreter inside it
};

Worker::Worker(const BackendName& backend) {
  device_.backend = backend;
  try {
    start();
  } catch (const Failure& failure) {
    problem_ = failure.what();
    process_.reset();
  }
}

Worker::~Worker() = default;

void Worker::start() {
  process_ = std::make_unique<Process>(device_.backend, socket_pair());
  const Json hello = process_->answer(kStartSeconds, std::nullopt, on_progress);
  device_ = {parse_backend(hello["device"].get<std::string>()),
             hello["model"],
             hello["driver"],
             hello["libraries"],
             hello["default_baseline"],
             hello["siblings"]};
}

CaseOutcome Worker::attempt(const Case& test, int workers) {
  if (!problem_.empty()) throw Failure(problem_);
  try {
    // Python must be the first to load libraries into a process, and only one Python can be.
    if (process_ && process_->used && test.needs_python() && process_->python != test.python)
      process_.reset();
    if (!process_) start();
    process_->used = true;
    if (test.needs_python()) process_->python = test.python;

    bool capture = !uncapturable_.contains(code_of(test, ""));
    for (const std::string& baseline : test.baselines.value_or(std::vector<std::string>())) {
      capture = capture && !uncapturable_.contains(code_of(test, baseline));
    }
    process_->channel.send(
        {{"settings", settings_of(test)}, {"workers", workers}, {"capture", capture}});
    const Json answer = process_->answer(test.timeout_s, call_timeout_s, on_progress);
    if (!answer["reusable"]) process_.reset();
    return {answer["result"], {{}, {}, {}, answer["libraries"]}};
  } catch (const Failure& failure) {
    if (!failure.process_reusable) process_.reset();
    throw;
  }
}

CaseOutcome Worker::run(const Case& test, int workers) {
  const Result blank = blank_result(test, device_);
  Case sent = test;
  std::vector<std::string>& baselines = sent.baselines.emplace(
      test.baselines.value_or(split("builtin," + device_.default_baseline, ',')));
  if (!test.baselines) {
    std::erase_if(baselines, [&](const std::string& name) {
      return name == test.kernel || lacks_problem(name, test.problem);
    });
  }

  // A baseline's failure must not cost the kernel its verdict, so the case runs again without it.
  std::vector<Measurement> dropped;
  CaseOutcome outcome;
  while (true) {
    try {
      outcome = attempt(sent, workers);
      break;
    } catch (const Failure& failure) {
      // Code that checks its CUDA calls often exits when it finds itself being captured.
      const std::string& baseline = failure.stage.baseline;
      if (failure.stage.activity == Stage::Activity::capturing &&
          uncapturable_.insert(code_of(test, baseline)).second) {
        continue;
      }
      if (std::erase(baselines, baseline) > 0) {
        const Status status = test.baselines ? Status::error : Status::unavailable;
        dropped.push_back({baseline, status, failure.what(), {}, {}, {}});
        continue;
      }
      outcome = {blank, {}, failure.bad_input};
      outcome.result.kernel.status = Status::error;
      outcome.result.kernel.message = failure.what();
      break;
    }
  }
  outcome.result.reproduce = blank.reproduce;
  std::ranges::move(dropped, std::back_inserter(outcome.result.baselines));
  // Reports made now must match those made later from the file, whose text is all UTF-8.
  outcome.result = Json::parse(json_line(outcome.result)).get<Result>();
  outcome.environment.include({kVersion, device_.model, device_.driver, device_.libraries});
  return outcome;
}

}  // namespace opbench
