#include "app/report/terminal.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "app/report/case_report.hpp"
#include "app/report/summary.hpp"
#include "app/system/files.hpp"

namespace opbench {
namespace {

constexpr std::size_t kMostListed = 20;
constexpr std::size_t kWidestId = 64;

std::string duration_text(std::chrono::seconds span) {
  const auto seconds = span.count();
  if (seconds < 100) return fmt::format("{} s", seconds);
  if (seconds < 6000) return fmt::format("{} min", (seconds + 30) / 60);
  return fmt::format("{:.1f} h", static_cast<double>(seconds) / 3600);
}

std::string bar_text(double share) {
  constexpr std::size_t kWidth = 24;
  return fmt::format("[{:.<{}}]", std::string(static_cast<std::size_t>(kWidth * share), '#'),
                     kWidth);
}

using Rows = std::vector<std::vector<Cell>>;

void shorten(Rows& rows) {
  if (rows.size() <= kMostListed) return;
  const std::size_t hidden = rows.size() - kMostListed;
  rows.resize(kMostListed);
  rows.push_back({{fmt::format("and {} more", hidden), Tone::faint}});
}

// What the gate has to say, failures first; only they are never cut short.
Rows gate_rows(const Run& run, const Comparison& comparison) {
  Rows failures;
  Rows others;
  for (std::size_t i = 0; i < run.cases.size(); ++i) {
    const Cell cell = judgement_cell(comparison.cases[i]);
    if (comparison.cases[i].change == Change::equal && run.cases.size() > 1) continue;
    (cell.tone == Tone::bad ? failures : others).push_back({{run.cases[i].id}, cell});
  }
  for (const std::string& id : comparison.missing) {
    failures.push_back({{id}, {"missing from this run", Tone::bad}});
  }
  shorten(others);
  failures.insert(failures.end(), others.begin(), others.end());
  return failures;
}

}  // namespace

Terminal::Terminal(std::string_view color, int descriptor)
    : paint_(color, descriptor),
      descriptor_(descriptor),
      interactive_(is_capable_terminal(descriptor)) {}

void Terminal::print(const std::string& text) {
  constexpr std::string_view kEraseLine = "\r\x1b[K";
  const bool had_bar =
      std::exchange(bar_shown_, interactive_ && (done_ < total_ || reference_share_));
  write_all(
      descriptor_,
      fmt::format("{}{}{}", had_bar ? kEraseLine : "", text, bar_shown_ ? progress_bar() : ""),
      "the report");
}

std::string Terminal::progress_bar() const {
  if (reference_share_)
    return fmt::format("{} computing the reference", bar_text(*reference_share_));
  std::string text =
      fmt::format("{} {}/{}", bar_text(static_cast<double>(done_) / static_cast<double>(total_)),
                  done_, total_);
  if (done_ == done_at_start_) return text;
  const auto each = (std::chrono::steady_clock::now() - start_) / (done_ - done_at_start_);
  return fmt::format(
      "{}, about {} left", text,
      duration_text(std::chrono::ceil<std::chrono::seconds>(each * (total_ - done_))));
}

void Terminal::show_reference(std::optional<double> share) {
  if (std::exchange(reference_share_, share) != share) print({});
}

void Terminal::say(const Cell& line) { print(paint_(line) + "\n"); }

void Terminal::start_table(std::size_t total, std::size_t finished, std::size_t id_width) {
  total_ = total;
  done_ = done_at_start_ = finished;
  start_ = std::chrono::steady_clock::now();
  // Rows are printed before later ones are known, so the widths are those of typical values.
  widths_ = {
      2 * std::to_string(total).size() + 1, 7, std::min(id_width, kWidestId), 7, 7, 8, 8, 5, 8, 1};
  std::vector<Cell> heading{{}};
  for (const std::string& title : kCaseColumns) heading.push_back({title, Tone::faint});
  print(row_text(heading, widths_, "r" + std::string(kCaseAlignment), paint_));
}

void Terminal::add_row(const Result& result) {
  std::vector<Cell> cells = case_cells(result);
  cells.insert(cells.begin(), {fmt::format("{}/{}", ++done_, total_), Tone::faint});
  std::string text = row_text(cells, widths_, "r" + std::string(kCaseAlignment), paint_);
  for (const Cell& remark : remarks(result)) {
    // "cuDNN is not installed" need not be said a thousand times.
    if (remark.tone == Tone::caution && !cautions_shown_.insert(remark.text).second) continue;
    text += std::string(widths_[0] + 2, ' ') + paint_(remark) + "\n";
  }
  print(text);
}

void Terminal::conclude(const Report& report) {
  total_ = 0;
  Rows failures;
  for (const Result& result : report.run.cases) {
    if (result.kernel.status == Status::pass) continue;
    failures.push_back({case_cells(result).front(), {result.reproduce}});
  }
  shorten(failures);
  std::string text;
  for (const Rows& rows :
       {failures, report.comparison ? gate_rows(report.run, *report.comparison) : Rows()}) {
    if (!rows.empty()) text += "\n" + table_text(rows, "ll", paint_, "");
  }
  text += '\n';
  if (const std::string& device = report.run.environment.device; !device.empty()) {
    text += paint_({"On " + device}) + "\n";
  }
  for (const Cell& line : summary_lines(report)) text += paint_(line) + "\n";
  print(text);
}

void Terminal::show_case(const Report& report) {
  print(case_report(report.run.cases.front(), paint_));
  if (!report.comparison) return;
  print("\n" + table_text(gate_rows(report.run, *report.comparison), "ll", paint_, ""));
  say(summary_lines(report).back());
}

}  // namespace opbench
