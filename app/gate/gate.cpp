#include "app/gate/gate.hpp"

#include <array>
#include <cmath>
#include <unordered_map>

#include "app/gate/noise.hpp"
#include "app/spec/text.hpp"
#include "reference/usage_error.hpp"

namespace opbench {
namespace {

// `deviation` is the standard deviation of log(after / before) for unchanged code.
Judgement judge(double before_us, double after_us, double deviation, std::size_t comparisons,
                double threshold) {
  const double change = std::log(after_us / before_us);
  const double limit = std::log1p(threshold);
  const double noise = deviation * deviations_needed(comparisons);
  Change verdict = Change::equal;
  if (std::abs(change) > std::max(limit, noise)) {
    verdict = change > 0 ? Change::slower : Change::faster;
  } else if (noise > limit && change + deviation * deviations_needed(1) > limit) {
    verdict = Change::noisy;
  }
  return {verdict, before_us, std::expm1(change), std::expm1(noise), {}};
}

Judgement unjudged(Change change, std::string reason) {
  return {change, {}, 0, 0, std::move(reason)};
}

std::string method_text(const Result& result) {
  return result.timing ? fmt::format("{}, {} cache", result.timing->clock, result.timing->cache)
                       : "none";
}

std::optional<Judgement> obstacle(const Result* before, const Result& after) {
  if (before == nullptr) return unjudged(Change::added, "not in the earlier run");
  if (!before->kernel.time_us) return unjudged(Change::added, "not timed in the earlier run");
  if (!after.kernel.time_us) return unjudged(Change::unmeasured, "not timed in this run");
  if (before->device != after.device) {
    return unjudged(Change::incomparable, fmt::format("the device was {} and is {}",
                                                      quote(before->device), quote(after.device)));
  }
  if (method_text(*before) != method_text(after)) {
    return unjudged(Change::incomparable, fmt::format("the timing method was '{}' and is '{}'",
                                                      method_text(*before), method_text(after)));
  }
  return std::nullopt;
}

// For runs that share no timed case.
std::string why_unrelated(const Run& before, const Run& after, const Comparison& comparison) {
  const auto first_timed = [](const Run& run) {
    return std::ranges::find_if(run.cases,
                                [](const Result& r) { return r.kernel.time_us.has_value(); });
  };
  if (first_timed(before) == before.cases.end()) return "it has no timed cases";
  for (const Judgement& judgement : comparison.cases) {
    if (judgement.change == Change::incomparable) return judgement.reason;
  }
  const Judgement unrelated = unjudged(Change::added, "the runs have no timed case in common");
  return obstacle(&*first_timed(before), *first_timed(after)).value_or(unrelated).reason;
}

}  // namespace

std::string_view change_name(Change change) {
  constexpr std::array kNames{"equal", "faster",       "regressed",   "too noisy",
                              "new",   "not measured", "incomparable"};
  return kNames.at(static_cast<std::size_t>(change));
}

double parse_threshold(std::string_view text) {
  text = trim(text);
  const bool percent = text.ends_with('%');
  const double value = parse_real("the threshold", text.substr(0, text.size() - (percent ? 1 : 0)));
  if (value < 0) fail("the threshold must not be negative");
  if (percent || value >= 1) return value / 100;
  constexpr double kLargestPlainFraction = 0.25;
  if (value > kLargestPlainFraction) {
    fail("threshold {0} is ambiguous; write {0}% or {1:g}%", value, 100 * value);
  }
  return value;
}

Comparison compare_runs(const Run& before, const std::string& name, const Run& after,
                        double threshold) {
  std::unordered_map<std::string_view, const Result*> unmatched;
  for (const Result& result : before.cases) unmatched.emplace(result.id, &result);

  Comparison comparison{name, threshold, {}, {}};
  std::vector<ResultPair> pairs;
  std::vector<std::size_t> positions;
  for (const Result& result : after.cases) {
    const auto match = unmatched.extract(result.id);
    const Result* earlier = match.empty() ? nullptr : match.mapped();
    const auto reason = obstacle(earlier, result);
    if (!reason) {
      pairs.push_back({earlier, &result});
      positions.push_back(comparison.cases.size());
    }
    comparison.cases.push_back(reason.value_or(Judgement{}));
  }
  for (const Result& result : before.cases) {
    if (unmatched.contains(result.id)) comparison.missing.push_back(result.id);
  }

  const std::vector<double> deviations = deviations_between_runs(pairs);
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    comparison.cases[positions[i]] =
        judge(pairs[i].before->kernel.time_us.value_or(0),
              pairs[i].after->kernel.time_us.value_or(0), deviations[i], pairs.size(), threshold);
  }
  // A failure, or a shard that was dealt only new cases, has its own verdict to give.
  const bool all_timed = std::ranges::all_of(
      after.cases, [](const Result& result) { return result.kernel.time_us.has_value(); });
  const bool mismatched =
      std::ranges::count(comparison.cases, Change::incomparable, &Judgement::change) > 0;
  if (pairs.empty() && all_timed && !after.cases.empty() && (mismatched || !after.shard)) {
    fail("cannot compare with {}: {}", name, why_unrelated(before, after, comparison));
  }
  return comparison;
}

Comparison compare_with_baselines(const Run& run, double threshold) {
  std::size_t comparisons = 0;
  for (const Result& result : run.cases) comparisons += result.baselines.size();

  Comparison comparison{"the baselines", threshold, {}, {}};
  for (const Result& result : run.cases) {
    std::vector<Judgement> each;
    for (const Measurement& baseline : result.baselines) {
      const std::optional<double> own_us = result.kernel.time_us;
      if (!own_us || !baseline.time_us || baseline.status != Status::pass) {
        each.push_back(
            unjudged(Change::unmeasured, "no valid time to compare with " + baseline.name));
        continue;
      }
      each.push_back(judge(*baseline.time_us, *own_us, deviation_within_run(result, baseline),
                           comparisons, threshold));
      each.back().reason = "against " + baseline.name;
    }
    if (each.empty()) each.push_back(unjudged(Change::unmeasured, "it has no baseline"));
    comparison.cases.push_back(*std::ranges::max_element(each, {}, [](const Judgement& judgement) {
      return std::tuple(judgement.change == Change::unmeasured, judgement.change == Change::slower,
                        judgement.slowdown);
    }));
  }
  return comparison;
}

}  // namespace opbench
