#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "app/result/result.hpp"

namespace opbench {

inline constexpr double kDefaultThreshold = 0.03;

enum class Change : std::uint8_t {
  equal,
  faster,
  slower,        // a regression
  noisy,         // a regression can be neither shown nor ruled out
  added,         // there is no earlier time
  unmeasured,    // there should be two times, and there are not
  incomparable,  // the two times were not taken alike
};

std::string_view change_name(Change change);

struct Judgement {
  Change change = Change::added;
  std::optional<double> before_us;
  double slowdown = 0;  // the time over before_us, less 1
  double noise = 0;     // the slowdown that chance could explain
  std::string reason;
};

struct Comparison {
  std::string against;
  double threshold = kDefaultThreshold;
  std::vector<Judgement> cases;      // in the order of the run's
  std::vector<std::string> missing;  // ids that only the earlier run has
};

// "3%", "3" and "0.03" are the same. Throws UsageError.
double parse_threshold(std::string_view text);

// Throws UsageError if nothing in the runs can be compared.
Comparison compare_runs(const Run& before, const std::string& name, const Run& after,
                        double threshold);

// Judges each kernel against the worst for it of the baselines sampled in turn with it.
Comparison compare_with_baselines(const Run& run, double threshold);

}  // namespace opbench
