#include "app/report/case_report.hpp"

#include <fmt/ranges.h>

#include "app/report/figures.hpp"
#include "app/spec/kernel_name.hpp"
#include "app/spec/text.hpp"

namespace opbench {
namespace {

using Row = std::vector<Cell>;

// Places in a row.
constexpr std::size_t kName = 0;
constexpr std::size_t kVerdict = 1;
constexpr std::size_t kTime = 5;
constexpr std::size_t kFloor = 9;
constexpr std::size_t kDelta = 10;

Row measurement_row(const Result& result, const Measurement& measurement) {
  const Figures figures = figures_of(result, measurement);
  return {{measurement.name},
          status_cell(measurement.status),
          {figures.max_abs},
          {figures.max_rel},
          {figures.of_bound},
          {figures.time},
          {figures.spread},
          {figures.rate},
          {figures.teraflops},
          {figures.of_floor},
          {}};
}

Row heading_row(const std::vector<Row>& body, const Result& result) {
  const std::vector<std::string> titles{
      "",
      "",
      "max abs",
      "max rel",
      "of bound",
      "time",
      "spread",
      "GB/s",
      "TFLOP/s",
      "of floor",
      KernelName(result.kernel.name).path.empty() ? result.kernel.name + " is" : "yours is"};
  Row row(titles.size());
  for (std::size_t i = 0; i < row.size(); ++i) {
    const bool used = std::ranges::any_of(body, [i](const Row& r) { return !r[i].text.empty(); });
    if (used) row[i] = {titles[i], Tone::faint};
  }
  return row;
}

std::string method_text(const Result& result, const TimingMethod& timing) {
  return fmt::format("{}, {} cache; median of {} of {} over {}", timing.clock, timing.cache,
                     counted(result.kernel.samples_us.size(), "sample"),
                     counted(timing.launches, "call"), counted(timing.buffer_sets, "buffer set"));
}

}  // namespace

std::vector<Cell> remarks(const Result& result) {
  std::vector<Cell> lines;
  const auto add = [&](const Measurement& measurement, Tone tone) {
    if (measurement.status == Status::pass && measurement.same_bits == false)
      lines.push_back(
          {measurement.name + ": the results' bits differ from run to run", Tone::caution});
    if (const auto& counts = measurement.simulated; counts && result.bytes > 0) {
      lines.push_back({fmt::format("{}: simulated, so not timed. {} bytes off chip, {:.3f}x the "
                                   "tensors; the busiest core has {:.2f}x the mean work",
                                   measurement.name, counts->offchip_bytes,
                                   static_cast<double>(counts->offchip_bytes) / result.bytes,
                                   counts->busiest_core),
                       Tone::faint});
    }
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
    Row& row =
        rows.emplace_back(measurement_row(result, {.name = "floor", .time_us = result.floor_us}));
    row[kVerdict] = row[kFloor] = {};
  }
  rows.insert(rows.begin(), heading_row(rows, result));

  std::string text =
      fmt::format("{} on {}\n\n", paint({result.id, Tone::strong}), paint({result.device})) +
      table_text(rows, "llrrrrrrrrl", paint);
  std::vector<Cell> notes = remarks(result);
  if (result.kernel.status != Status::pass) notes.push_back({"reproduce: " + result.reproduce});
  if (result.kernel.same_bits == true)
    notes.push_back({result.kernel.name + " gave the same bits in every run", Tone::faint});
  if (result.timing && result.kernel.time_us) {
    notes.push_back({method_text(result, *result.timing), Tone::faint});
  }
  if (!notes.empty()) text += '\n';
  for (const Cell& note : notes) text += "  " + paint(note) + "\n";
  return text;
}

}  // namespace opbench
