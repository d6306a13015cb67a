#pragma once

#include <functional>
#include <optional>
#include <string>

#include "app/check/probes.hpp"
#include "app/result/result.hpp"

namespace opbench {

struct Finding {
  Case test;
  Result result;
  std::string cause;
  std::string assumption;  // one that steers clear of this fault; empty if none does
};

// Runs a case; gives nothing if it is not allowed or time has run out.
using Experiment = std::function<std::optional<Result>(const Case&)>;

// Shrinks a failing case, and finds by experiment what about it makes the kernel fail.
Finding diagnose(const Case& test, const Result& result, const Probes& probes,
                 const Experiment& run);

}  // namespace opbench
