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

// How one implementation did on one case.
struct Measurement {
  std::string name;
  Status status = Status::pass;
  std::string message;
  std::optional<Errors> errors;
  std::optional<double> time_us;
  std::vector<double> samples_us;
};

struct TimingMethod {
  std::string clock;
  std::string cache;
  int launches = 0;  // in each of the kernel's samples
  int buffer_sets = 0;
};

struct Result {
  std::string id;
  std::string op;
  Shape shape;
  std::string dtype;
  std::string backend;
  std::string device;
  std::map<std::string, AttributeValue> attributes;
  std::string reproduce;
  double bytes = 0;  // each tensor once
  double flops = 0;

  Measurement kernel;
  std::vector<Measurement> baselines;
  std::optional<double> floor_us;
  std::optional<TimingMethod> timing;
  std::vector<std::string> warnings;
};

struct Environment {
  std::string opbench;
  std::string device;  // several are joined by "; "
  std::string driver;
  std::map<std::string, std::string> libraries;

  void include(const Environment& other);
};

// What a result file holds.
struct Run {
  Environment environment;
  std::vector<Result> cases;
};

}  // namespace opbench
