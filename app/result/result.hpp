#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/problem.hpp"

namespace opbench {

enum class Status : std::uint8_t {
  pass,
  wrong,
  error,
  unavailable,  // only for a baseline that nobody asked for
};

std::string_view status_name(Status status);

struct Errors {
  double max_abs = 0;
  double max_rel = 0;
  double ratio = 0;  // the worst error over its bound

  void include(const Errors& other) {
    max_abs = std::max(max_abs, other.max_abs);
    max_rel = std::max(max_rel, other.max_rel);
    ratio = std::max(ratio, other.ratio);
  }
};

// Of one call on a simulator.
struct SimulatedCounts {
  std::int64_t offchip_bytes = 0;
  double busiest_core = 0;  // its work over the mean
};

// How one implementation did on one case.
struct Measurement {
  std::string name;
  Status status = Status::pass;
  std::string message;
  std::optional<Errors> errors;
  std::optional<double> time_us;
  std::vector<double> samples_us;
  std::optional<bool> same_bits;  // in all of its runs, if there was more than one
  std::optional<SimulatedCounts> simulated;
};

struct TimingMethod {
  std::string clock;
  std::string cache;
  int launches = 0;  // in each of the kernel's samples
  int buffer_sets = 0;
};

struct Result {
  std::string id;
  std::string name;
  std::string op;
  Shape shape;
  std::string dtype;
  std::string backend;
  std::string device;
  std::map<std::string, AttributeValue> attributes;
  std::vector<std::string> defines;  // NAME=VALUE
  std::string reproduce;
  double bytes = 0;  // each tensor once
  double flops = 0;
  bool multiplies_matrices = false;  // so its rate is told in flops

  Measurement kernel;
  std::vector<Measurement> baselines;
  std::optional<double> floor_us;
  std::optional<double> arithmetic_us;  // see Backend::arithmetic_us
  std::optional<TimingMethod> timing;
  std::vector<std::string> warnings;

  // The kernel and every baseline that was asked for.
  [[nodiscard]] bool all_ran() const {
    return (kernel.status == Status::pass || kernel.status == Status::wrong) &&
           std::ranges::count(baselines, Status::error, &Measurement::status) == 0;
  }
};

struct Environment {
  std::string opbench;
  std::string device;  // several are joined by "; "
  std::string driver;
  std::map<std::string, std::string> libraries;

  void include(const Environment& other);
};

struct CaseOutcome {
  Result result;
  Environment environment;
  bool bad_input = false;  // the error is a fault in the user's data
};

// Every `count`-th case of a sweep.
struct Shard {
  std::int64_t index = 0;  // as the user numbers it: from 0, or from 1 with `count` standing for 0
  std::int64_t count = 1;
  std::int64_t total_cases = 0;
  std::string sweep;  // a digest of all the sweep's ids

  [[nodiscard]] std::int64_t slot() const { return index % count; }
};

// What a result file holds.
struct Run {
  Environment environment;
  std::optional<Shard> shard;
  std::vector<Result> cases;
};

}  // namespace opbench
