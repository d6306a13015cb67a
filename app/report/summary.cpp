#include "app/report/summary.hpp"

#include <fmt/ranges.h>

#include <cmath>
#include <numeric>

#include "app/report/figures.hpp"
#include "app/spec/text.hpp"

namespace opbench {
namespace {

constexpr std::size_t kWorstShown = 3;

// Ratios in which less is worse, each with its case's id.
using Scores = std::vector<std::pair<double, const std::string*>>;

double geometric_mean(const Scores& scores) {
  double sum = 0;
  for (const auto& [score, id] : scores) sum += std::log(score);
  return std::exp(sum / static_cast<double>(scores.size()));
}

Cell counts_line(const Run& run) {
  const auto count = [&](Status status) {
    return std::ranges::count(run.cases, status, [](const Result& r) { return r.kernel.status; });
  };
  const auto lacking = std::ranges::count_if(
      run.cases, [](const Result& r) { return r.kernel.status == Status::pass && !r.all_ran(); });
  std::string text =
      fmt::format("{}: {} passed, {} wrong, {} could not run", counted(run.cases.size(), "case"),
                  count(Status::pass), count(Status::wrong), count(Status::error));
  if (lacking > 0) text += fmt::format("; in {} a requested baseline could not run", lacking);
  const bool clean = count(Status::pass) - lacking == std::ssize(run.cases);
  return {text, clean ? Tone::good : Tone::bad};
}

void add_speed_lines(const Run& run, std::vector<Cell>& lines) {
  Scores floors;
  std::map<std::string, Scores> speedups;
  for (const Result& result : run.cases) {
    if (const auto share = share_of_floor(result, result.kernel.time_us)) {
      floors.emplace_back(*share, &result.id);
    }
    for (const Measurement& baseline : result.baselines) {
      if (const auto ratio = speedup(result.kernel, baseline)) {
        speedups[baseline.name].emplace_back(*ratio, &result.id);
      }
    }
  }
  for (const auto& [name, scores] : speedups) {
    const auto& [lowest, id] = *std::ranges::min_element(scores);
    lines.push_back({fmt::format("Speed-up over {}: geometric mean {}x in {}; lowest {}x, in {}",
                                 name, figure_text(geometric_mean(scores)),
                                 counted(scores.size(), "case"), figure_text(lowest), *id)});
  }
  if (floors.empty()) return;
  lines.push_back({"Share of the floor: geometric mean " + percent_text(geometric_mean(floors))});
  std::ranges::sort(floors);
  floors.resize(std::min(kWorstShown, floors.size() - 1));
  for (const auto& [share, id] : floors) {
    lines.push_back(
        {fmt::format("Furthest from the floor: {} in {}", percent_text(share), *id), Tone::faint});
  }
}

// Cases that differ only in their -D values, fastest first.
void add_rankings(const Run& run, std::vector<Cell>& lines) {
  constexpr std::size_t kMostRankings = 20;
  std::map<std::string, std::vector<std::pair<double, std::string>>> groups;
  for (const Result& result : run.cases) {
    if (result.defines.empty() || !result.kernel.time_us) continue;
    std::string common = result.id;
    for (const std::string& define : result.defines) {
      const std::string part = "/define=" + define;
      common.erase(std::min(common.find(part), common.size()), part.size());
    }
    groups[common].emplace_back(result.kernel.time_us.value_or(0),
                                fmt::format("{}", fmt::join(result.defines, " ")));
  }
  std::erase_if(groups, [](const auto& group) { return group.second.size() < 2; });
  for (auto& [id, variants] : groups) {
    std::ranges::sort(variants);
    lines.push_back({"Variants of " + id + " that pass:"});
    // With many shapes, the winner of each is enough.
    const std::size_t shown =
        std::min(variants.size(), std::max<std::size_t>(1, kMostRankings / groups.size()));
    for (std::size_t i = 0; i < shown; ++i) {
      const auto& [time_us, defines] = variants[i];
      lines.push_back(
          {fmt::format(
               "  {}) {}: {}{}", i + 1, defines, time_text(time_us),
               i == 0 ? "" : fmt::format(", {:+.1f}%", 100 * (time_us / variants[0].first - 1))),
           i == 0 ? Tone::good : Tone::plain});
    }
  }
}

bool fails_gate(Change change) {
  return change == Change::slower || change == Change::unmeasured || change == Change::incomparable;
}

Cell gate_line(const Comparison& comparison) {
  std::map<Change, int> counts{{Change::slower, 0}};
  for (const Judgement& judgement : comparison.cases) ++counts[judgement.change];
  Tone tone = counts.contains(Change::noisy) ? Tone::caution : Tone::good;
  std::vector<std::string> parts;
  for (const auto& [change, count] : counts) {
    parts.push_back(fmt::format("{} {}", count, change_name(change)));
    if (count > 0 && fails_gate(change)) tone = Tone::bad;
  }
  if (!comparison.missing.empty()) {
    parts.push_back(fmt::format("{} missing", comparison.missing.size()));
    tone = Tone::bad;
  }
  return {fmt::format("Against {}, threshold {:g}%: {}", comparison.against,
                      100 * comparison.threshold, fmt::join(parts, ", ")),
          tone};
}

Cell baselines_cell(const Result& result) {
  std::vector<std::string> parts;
  Tone tone = Tone::plain;
  for (const Measurement& baseline : result.baselines) {
    const Cell delta = delta_cell(result.kernel, baseline);
    const bool passed = baseline.status == Status::pass;
    parts.push_back(delta.text.empty()
                        ? baseline.name
                        : fmt::format("{} {} {}", delta.text,
                                      delta.tone == Tone::plain ? "to" : "than", baseline.name));
    if (!passed || delta.text.empty())
      parts.back() += fmt::format(" ({})", status_name(baseline.status));
    tone = std::max({tone, delta.tone, passed ? Tone::plain : Tone::caution});
  }
  return {fmt::format("{}", fmt::join(parts, ", ")), tone};
}

}  // namespace

const std::vector<std::string> kCaseColumns{"verdict", "case", "max abs",  "max rel",  "of bound",
                                            "time",    "GB/s", "of floor", "baselines"};

std::vector<Cell> summary_lines(const Report& report) {
  std::vector<Cell> lines{counts_line(report.run)};
  add_speed_lines(report.run, lines);
  add_rankings(report.run, lines);
  if (report.comparison) lines.push_back(gate_line(*report.comparison));
  return lines;
}

std::vector<Cell> case_cells(const Result& result) {
  const Figures figures = figures_of(result, result.kernel);
  return {status_cell(result.kernel.status),
          {result.id},
          {figures.max_abs},
          {figures.max_rel},
          {figures.of_bound},
          {figures.time},
          {result.multiplies_matrices && result.kernel.time_us ? figures.teraflops + " TF"
                                                               : figures.rate},
          {figures.of_floor},
          baselines_cell(result)};
}

Cell judgement_cell(const Judgement& judgement) {
  Cell cell{std::string(change_name(judgement.change))};
  if (judgement.before_us) {
    cell.text += fmt::format(": {:+.1f}% from {}, noise {:.1f}%", 100 * judgement.slowdown,
                             time_text(judgement.before_us), 100 * judgement.noise);
  }
  if (!judgement.reason.empty()) cell.text += " (" + judgement.reason + ")";
  if (judgement.change == Change::faster) cell.tone = Tone::good;
  if (judgement.change == Change::noisy) cell.tone = Tone::caution;
  if (fails_gate(judgement.change)) cell.tone = Tone::bad;
  return cell;
}

bool needs_attention(const Result& result, const Judgement* judgement) {
  return result.kernel.status != Status::pass || !result.all_ran() ||
         (judgement != nullptr && fails_gate(judgement->change));
}

}  // namespace opbench
