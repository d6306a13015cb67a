#include <fmt/format.h>

#include "app/report/case_report.hpp"
#include "app/report/report.hpp"
#include "app/report/summary.hpp"
#include "app/spec/text.hpp"

namespace opbench {
namespace {

// Two lists of this size and the summary fit a GitHub comment, which holds 65,536 characters.
constexpr std::size_t kListBytes = 28'000;

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char c : printable(text)) {
    if (std::string_view("\\`*_[]<>|~&$!").find(c) != std::string_view::npos) safe += '\\';
    safe += c;
    // A word joiner stops "@name" and "#12" from notifying people and linking issues.
    if (c == '@' || c == '#') safe += "&#8288;";
  }
  return safe;
}

std::string styled(const Cell& cell) {
  return cell.tone == Tone::bad && !cell.text.empty() ? "**" + escaped(cell.text) + "**"
                                                      : escaped(cell.text);
}

std::string table_line(const std::vector<Cell>& cells) {
  std::string line = "|";
  for (const Cell& cell : cells) line += " " + styled(cell) + " |";
  return line + "\n";
}

class BoundedList {
 public:
  void add(const std::string& item) {
    if (left_out_ == 0 && text_.size() + item.size() <= kListBytes) {
      text_ += item;
    } else {
      ++left_out_;
    }
  }

  [[nodiscard]] std::string text() const {
    return left_out_ == 0 ? text_
                          : fmt::format("{}\nThe result file has {} more.\n", text_, left_out_);
  }

 private:
  std::string text_;
  std::size_t left_out_ = 0;
};

std::string attention_item(const Result& result, const Judgement* judgement) {
  std::string item =
      fmt::format("- {} {}\n", styled(case_cells(result).front()), escaped(result.id));
  std::vector<Cell> details = remarks(result);
  if (judgement != nullptr) details.push_back(judgement_cell(*judgement));
  for (const Cell& detail : details) item += "  - " + styled(detail) + "\n";
  return item + "  - Reproduce: " + escaped(result.reproduce) + "\n";
}

std::string table_heading(bool gated) {
  std::vector<Cell> titles;
  std::string rule = "|";
  for (std::size_t i = 0; i < kCaseColumns.size(); ++i) {
    titles.push_back({kCaseColumns[i]});
    rule += kCaseAlignment[i] == 'r' ? "--:|" : "---|";
  }
  if (gated) titles.push_back({"gate"});
  return table_line(titles) + rule + (gated ? "---|\n" : "\n");
}

}  // namespace

std::string markdown_report(const Report& report) {
  BoundedList attention;
  BoundedList rows;
  for (std::size_t i = 0; i < report.run.cases.size(); ++i) {
    const Result& result = report.run.cases[i];
    const Judgement* judgement = report.judgement(i);
    if (needs_attention(result, judgement)) attention.add(attention_item(result, judgement));
    std::vector<Cell> cells = case_cells(result);
    if (judgement != nullptr) cells.push_back(judgement_cell(*judgement));
    rows.add(table_line(cells));
  }
  for (const std::string& id : report.missing())
    attention.add("- **missing** " + escaped(id) + "\n");

  const std::string& device = report.run.environment.device;
  std::string text =
      fmt::format("### opbench{}\n\n", device.empty() ? "" : " on " + escaped(device));
  for (const Cell& line : summary_lines(report)) text += "- " + styled(line) + "\n";
  if (!attention.text().empty()) text += "\n#### Failures\n\n" + attention.text();
  return fmt::format("{}\n<details><summary>All cases</summary>\n\n{}{}\n</details>\n", text,
                     table_heading(report.comparison.has_value()), rows.text());
}

}  // namespace opbench
