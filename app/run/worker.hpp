#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "app/backends/backend.hpp"
#include "app/result/result.hpp"
#include "app/spec/case.hpp"

namespace opbench {

// Runs cases on one device, in a process that is replaced when it crashes, hangs or loses the
// device. Use it from one thread: the process dies with the thread that started it.
class Worker {
 public:
  // Does not throw if the device is missing; see problem().
  explicit Worker(const BackendName& backend);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  [[nodiscard]] const DeviceInfo& device() const { return device_; }
  // Why the device could not be opened, or nothing. Every case then has this error.
  [[nodiscard]] const std::string& problem() const { return problem_; }

  // `workers` are running at once, and share the host's cores.
  CaseOutcome run(const Case& test, int workers = 1);

  using Progress = std::function<void(double share)>;
  Progress on_progress = [](double) {};  // of a slow reference
  // A limit for each untimed call, beside the case's own. Inputs and the reference do not count.
  std::optional<double> call_timeout_s;

 private:
  struct Process;
  struct Failure;

  void start();
  CaseOutcome attempt(const Case& test, int workers);

  DeviceInfo device_;
  std::string problem_;
  std::unique_ptr<Process> process_;
  std::set<std::string> uncapturable_;  // kernels, with their calls
};

}  // namespace opbench
