#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "app/run/worker.hpp"

namespace opbench {

// Runs cases one at a time, so that none disturbs another's timing. The exception is a backend
// such as "cuda:all", whose cases are shared out over a worker on each device.
class Scheduler {
 public:
  // Called for each case as it ends, one call at a time.
  using Listener = std::function<void(std::size_t index, CaseOutcome outcome)>;

  // Of a slow reference, while cases run one at a time.
  Worker::Progress on_progress = [](double) {};

  // Starts a worker if there is none yet. For "all" it is the first device's.
  Worker& worker_for(BackendName backend);

  void run(std::span<const Case> cases, std::span<const std::size_t> indices, const Listener& done);

  // Later cases get new processes.
  void dismiss_workers() { workers_.clear(); }

 private:
  void run_on_all_devices(std::span<const Case> cases, std::span<const std::size_t> indices,
                          const Listener& done);

  std::map<std::string, std::shared_ptr<Worker>> workers_;
};

}  // namespace opbench
