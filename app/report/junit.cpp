#include <fmt/ranges.h>

#include "app/report/case_report.hpp"
#include "app/report/report.hpp"
#include "app/report/summary.hpp"
#include "app/spec/text.hpp"

namespace opbench {
namespace {

// XML cannot hold control characters or U+FFFE and U+FFFF in any form.
std::string escaped(std::string_view text) {
  std::string safe = replace_each(printable(text),
                                  {{'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}, {'"', "&quot;"}});
  for (const std::string_view banned : {"\xef\xbf\xbe", "\xef\xbf\xbf"}) {
    for (auto at = safe.find(banned); at != std::string::npos; at = safe.find(banned, at)) {
      safe.replace(at, banned.size(), "\xef\xbf\xbd");
    }
  }
  return safe;
}

struct Outcome {
  std::string element;  // "failure", "error", "skipped" or nothing for a pass
  std::string message;
};

Outcome outcome_of(const Result& result, const Judgement* judgement) {
  if (result.kernel.status == Status::wrong) return {"failure", result.kernel.message};
  if (result.kernel.status != Status::pass) return {"error", result.kernel.message};
  if (!result.all_ran()) return {"error", "a requested baseline could not run"};
  if (judgement == nullptr) return {};
  const std::string finding = judgement_cell(*judgement).text;
  if (judgement->change == Change::noisy) return {"skipped", finding};
  if (!needs_attention(result, judgement)) return {};
  return {judgement->change == Change::slower ? "failure" : "error", finding};
}

class Suite {
 public:
  void add(const std::string& group, const std::string& id, double seconds, const Outcome& outcome,
           const std::vector<std::string>& details) {
    ++counts_[outcome.element];
    ++total_;
    std::string detail;
    for (const std::string& line : details) detail += escaped(line) + "\n";
    cases_ += fmt::format(R"(  <testcase classname="{}" name="{}" time="{:.9f}">)", escaped(group),
                          escaped(id), seconds);
    cases_ += outcome.element.empty()
                  ? fmt::format("<system-out>{}</system-out>", detail)
                  : fmt::format(R"(<{0} message="{1}">{2}</{0}>)", outcome.element,
                                escaped(outcome.message), detail);
    cases_ += "</testcase>\n";
  }

  std::string text() {
    return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
<testsuite name="opbench" tests="{}" failures="{}" errors="{}" skipped="{}">
{}</testsuite>
</testsuites>
)",
                       total_, counts_["failure"], counts_["error"], counts_["skipped"], cases_);
  }

 private:
  std::string cases_;
  std::map<std::string, int> counts_;
  int total_ = 0;
};

}  // namespace

std::string junit_report(const Report& report) {
  Suite suite;
  for (std::size_t i = 0; i < report.run.cases.size(); ++i) {
    const Result& result = report.run.cases[i];
    std::vector<std::string> details;
    const std::vector<Cell> cells = case_cells(result);
    for (std::size_t column = 0; column < cells.size(); ++column) {
      if (!cells[column].text.empty())
        details.push_back(kCaseColumns[column] + ": " + cells[column].text);
    }
    for (const Cell& remark : remarks(result)) details.push_back(remark.text);
    details.push_back("reproduce: " + result.reproduce);
    suite.add("opbench." + result.op, result.id, result.kernel.time_us.value_or(0) / 1e6,
              outcome_of(result, report.judgement(i)), details);
  }
  for (const std::string& id : report.missing()) {
    suite.add("opbench", id, 0, {"error", "missing from this run"}, {});
  }
  return suite.text();
}

}  // namespace opbench
