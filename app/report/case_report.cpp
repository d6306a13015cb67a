#include "app/report/case_report.hpp"

#include <fmt/ranges.h>

#include "app/report/figures.hpp"
#include "app/spec/text.hpp"
#include "app/timing/statistics.hpp"

namespace opbench {
namespace {

using Row = std::vector<Cell>;

enum Column : std::uint8_t {
  kName,
  kVerdict,
  kAbs,
  kRel,
  kBound,
  kTime,
  kSpread,
  kRate,
  kFloor,
  kDelta,
  kColumns,
};

void add_speed(Row& row, const Result& result, double time_us) {
  row[kTime].text = time_text(time_us);
  row[kRate].text = figure_text(gigabytes_per_second(result, time_us).value_or(0));
}

Row measurement_row(const Result& result, const Measurement& measurement) {
  Row row(kColumns);
  row[kName].text = measurement.name;
  row[kVerdict] = status_cell(measurement.status);
  if (const auto& errors = measurement.errors) {
    row[kAbs].text = error_text(errors->max_abs);
    row[kRel].text = error_text(errors->max_rel);
    row[kBound].text =
        errors->ratio < 1000 ? figure_text(errors->ratio) : error_text(errors->ratio);
  }
  if (const auto& time_us = measurement.time_us) {
    add_speed(row, result, *time_us);
    row[kSpread].text = fmt::format("±{:.1f}%", 100 * summarize(measurement.samples_us).noise);
    row[kFloor].text = fmt::format("{:.0f}%", 100 * share_of_floor(result, time_us).value_or(0));
  }
  return row;
}

Row heading_row(const std::vector<Row>& body, const Result& result) {
  const std::vector<std::string> titles{
      "",     "",       "max abs", "max rel",  "of bound",
      "time", "spread", "GB/s",    "of floor", result.kernel.name + " is"};
  Row row(kColumns);
  for (std::size_t i = 0; i < row.size(); ++i) {
    const bool used = std::ranges::any_of(body, [i](const Row& r) { return !r[i].text.empty(); });
    if (used) row[i] = {titles[i], Tone::faint};
  }
  return row;
}

std::string method_text(const Result& result, const TimingMethod& timing) {
  return fmt::format("{}, {} cache; median of {} samples of {} launch{} over {} buffer set{}",
                     timing.clock, timing.cache, result.kernel.samples_us.size(), timing.launches,
                     timing.launches == 1 ? "" : "es", timing.buffer_sets,
                     timing.buffer_sets == 1 ? "" : "s");
}

}  // namespace

std::vector<Cell> remarks(const Result& result) {
  std::vector<Cell> lines;
  const auto add = [&](const Measurement& measurement, Tone tone) {
    if (measurement.message.empty()) return;
    lines.push_back({measurement.name + ": " + measurement.message, tone});
  };
  add(result.kernel, Tone::plain);
  for (const Measurement& baseline : result.baselines) add(baseline, Tone::caution);
  for (const std::string& warning : result.warnings) lines.push_back({warning, Tone::caution});
  return lines;
}

std::string case_report(const Result& result, const Painter& paint) {
  std::vector<Row> rows{measurement_row(result, result.kernel)};
  rows[0][kName].tone = Tone::strong;
  rows[0][kTime].tone = Tone::strong;
  for (const Measurement& baseline : result.baselines) {
    Row& row = rows.emplace_back(measurement_row(result, baseline));
    // Only the kernel's verdict decides the case, so only it is loud.
    row[kVerdict] = {canonical_name(row[kVerdict].text),
                     baseline.status == Status::pass ? Tone::plain : Tone::caution};
    row[kDelta] = delta_cell(result.kernel, baseline);
  }
  if (result.floor_us) {
    Row& row = rows.emplace_back(kColumns);
    row[kName].text = "floor";
    add_speed(row, result, *result.floor_us);
  }
  rows.insert(rows.begin(), heading_row(rows, result));

  std::string text =
      fmt::format("{} on {}\n\n", paint({result.id, Tone::strong}), paint({result.device})) +
      table_text(rows, "llrrrrrrrl", paint);
  std::vector<Cell> notes = remarks(result);
  if (result.kernel.status != Status::pass) notes.push_back({"reproduce: " + result.reproduce});
  if (result.timing && result.kernel.time_us) {
    notes.push_back({method_text(result, *result.timing), Tone::faint});
  }
  if (!notes.empty()) text += "\n";
  for (const Cell& note : notes) text += "  " + paint(note) + "\n";
  return text;
}

}  // namespace opbench
