#pragma once

// How far two times of unchanged code differ, as the standard deviation of their log ratio.

#include <cstddef>
#include <span>
#include <vector>

#include "app/result/result.hpp"

namespace opbench {

// Both timed, on the same device model and by the same method.
struct ResultPair {
  const Result* before;
  const Result* after;
};

// One for each pair.
std::vector<double> deviations_between_runs(std::span<const ResultPair> pairs);

double deviation_within_run(const Result& result, const Measurement& baseline);

// How many deviations make a difference real, when it is the largest of so many.
double deviations_needed(std::size_t comparisons);

}  // namespace opbench
