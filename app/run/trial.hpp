#pragma once

#include <cstdint>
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

// What is about to run. It lets whoever is watching blame a failure, crash or hang correctly.
struct Stage {
  enum class Activity : std::uint8_t { other, capturing, calling_once };

  std::string baseline;  // empty for the kernel and for the harness
  Activity activity = Activity::other;
};

struct TrialOptions {
  bool capture = true;  // false once capturing has been seen to fail
  std::function<void(const Stage&)> on_stage = [](const Stage&) {};
  std::function<void(double share)> on_progress = [](double) {};  // of a slow reference
};

struct TrialOutcome {
  Result result;
  std::map<std::string, std::string> libraries;
  bool tainted = false;  // some code may still be running, so the process must not be used again
};

// Runs, verifies and times one case in this process. Whatever cannot run throws.
TrialOutcome run_trial(const Case& test, Backend& backend, MemoryPool& pool,
                       const TrialOptions& options = {});

}  // namespace opbench
