#pragma once

#include <functional>
#include <map>
#include <string>

#include "app/backends/backend.hpp"
#include "app/result/result.hpp"
#include "app/run/memory_pool.hpp"
#include "app/spec/case.hpp"

namespace opbench {

// What a result says before anything has run.
Result blank_result(const Case& test, const DeviceInfo& device);

struct TrialOutcome {
  Result result;
  std::map<std::string, std::string> libraries;
};

// Told the baseline whose code is about to run, or "" for anything else. It lets whoever is
// watching blame a failure, crash or hang correctly.
using StageListener = std::function<void(const std::string& baseline)>;

// Runs, verifies and times one case in this process. Whatever cannot run throws.
TrialOutcome run_trial(const Case& test, Backend& backend, MemoryPool& pool,
                       const StageListener& on_stage);

}  // namespace opbench
