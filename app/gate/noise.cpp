#include "app/gate/noise.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "app/timing/statistics.hpp"

namespace opbench {
namespace {

constexpr double kFalseAlarmsPerRun = 0.005;

// What samples within a process cannot show: each process gets other physical pages, and so other
// cache and channel conflicts. docs/gate.md gives the measurements behind these.
struct Drift {
  double share;
  double microseconds;
};
constexpr Drift kDeviceDrift{0.004, 0.008};
constexpr Drift kHostDrift{0.05, 0.05};

double drift_of(const Result& result) {
  const Drift drift = result.backend == "cpu" ? kHostDrift : kDeviceDrift;
  return std::hypot(drift.share, drift.microseconds / result.kernel.time_us.value_or(1));
}

double sampling_deviation(const Measurement& a, const Measurement& b) {
  constexpr double kDeviationsInInterval = 1.96;
  return std::hypot(summarize(a.samples_us).noise, summarize(b.samples_us).noise) /
         kDeviationsInInterval;
}

// The floor is the same copy in both runs, so its changes measure the machine's own.
std::map<std::string, double> floor_deviations(std::span<const ResultPair> pairs) {
  constexpr double kDeviationsInMedian = 0.6745;  // of a normal variable's absolute value
  std::map<std::string, std::vector<double>> changes;
  for (const auto& [before, after] : pairs) {
    const double ratio = after->floor_us.value_or(0) / before->floor_us.value_or(0);
    if (std::isnormal(ratio)) changes[after->device].push_back(std::abs(std::log(ratio)));
  }
  std::map<std::string, double> deviations;
  for (const auto& [device, sizes] : changes) {
    deviations[device] = summarize(sizes).median / kDeviationsInMedian;
  }
  return deviations;
}

// A neighbour on the same core slows arithmetic, but hardly a copy, and comes and goes within a
// run. Half of the change makes all of it less than any verdict needs.
double arithmetic_deviation(const Result& before, const Result& after) {
  const double ratio = after.arithmetic_us.value_or(0) / before.arithmetic_us.value_or(0);
  return std::isnormal(ratio) ? std::abs(std::log(ratio)) / 2 : 0;
}

}  // namespace

std::vector<double> deviations_between_runs(std::span<const ResultPair> pairs) {
  std::map<std::string, double> seen_in_floors = floor_deviations(pairs);
  std::vector<double> deviations;
  for (const auto& [before, after] : pairs) {
    const double drift = std::max(
        {drift_of(*before), seen_in_floors[after->device], arithmetic_deviation(*before, *after)});
    deviations.push_back(std::hypot(sampling_deviation(before->kernel, after->kernel), drift));
  }
  return deviations;
}

double deviation_within_run(const Result& result, const Measurement& baseline) {
  return sampling_deviation(result.kernel, baseline);
}

double deviations_needed(std::size_t comparisons) {
  const double tail = kFalseAlarmsPerRun / static_cast<double>(comparisons);
  double low = 0;
  double high = 10;
  while (high - low > 1e-3) {
    const double middle = (low + high) / 2;
    (std::erfc(middle / std::numbers::sqrt2) / 2 > tail ? low : high) = middle;
  }
  return high;
}

}  // namespace opbench
