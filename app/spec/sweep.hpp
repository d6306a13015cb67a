#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "app/spec/case.hpp"

namespace opbench {

inline constexpr std::size_t kMaxCases = 1'000'000;

// Each key's values as they were written, with ranges and comma lists still folded.
using Choices = std::map<std::string, std::vector<std::string>>;

// One entry of a spec, which may stand for many cases.
struct Sweep {
  std::string place;  // "sweep.json:12: cases[3]", or nothing for the command line
  Choices own;
};

struct Spec {
  Choices defaults;
  std::vector<Sweep> sweeps;
};

// `overrides` replace the spec's values key by key. Both throw UsageError, naming the place.
std::size_t count_cases(const Spec& spec, const Choices& overrides);
// Every case, validated, in order. Too many are refused before any is made.
std::vector<Case> expand(const Spec& spec, const Choices& overrides);

}  // namespace opbench
