// The page is page.html with page.js and the run's figures inside it.

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "app/report/case_report.hpp"
#include "app/report/figures.hpp"
#include "app/report/report.hpp"
#include "app/report/summary.hpp"
#include "app/result/json.hpp"
#include "app/spec/text.hpp"
#include "embedded_text.hpp"

namespace opbench {
namespace {

Json cells_json(const std::vector<Cell>& cells) {
  constexpr std::array kTones{"", "strong", "faint", "good", "caution", "bad"};
  Json list = Json::array();
  for (const Cell& cell : cells) {
    list.push_back(
        Json::array({printable(cell.text), kTones.at(static_cast<std::size_t>(cell.tone))}));
  }
  return list;
}

// The values behind case_cells, for sorting. Text sorts as itself.
Json sort_keys(const Result& result, const Judgement* judgement) {
  const Errors errors = result.kernel.errors.value_or(Errors{});
  const auto time_us = result.kernel.time_us;
  const auto finite = [](double value) {
    return std::min(value, std::numeric_limits<double>::max());
  };
  const auto lead =
      result.baselines.empty() ? std::nullopt : speedup(result.kernel, result.baselines[0]);
  return {nullptr,
          nullptr,
          finite(errors.max_abs),
          finite(errors.max_rel),
          finite(errors.ratio),
          time_us.value_or(0),
          gigabytes_per_second(result, time_us).value_or(0),
          share_of_floor(result, time_us).value_or(0),
          lead.value_or(0),
          judgement == nullptr ? 0 : judgement->slowdown};
}

Json point_json(const std::string& series, std::optional<double> time_us,
                const std::optional<Errors>& errors) {
  constexpr double kOffTheChart = 1e6;
  return {{"series", series},
          {"us", time_us.value_or(0)},
          {"ratio", std::min(errors.value_or(Errors{}).ratio, kOffTheChart)}};
}

Json case_json(const Result& result, const Judgement* judgement) {
  std::vector<Cell> cells = case_cells(result);
  if (judgement != nullptr) cells.push_back(judgement_cell(*judgement));
  Json points = Json::array({point_json("floor", result.floor_us, {})});
  for (const Measurement& baseline : result.baselines) {
    points.push_back(point_json(baseline.name + " (baseline)", baseline.time_us, baseline.errors));
  }
  points.push_back(point_json(result.kernel.name, result.kernel.time_us, result.kernel.errors));
  return {{"cells", cells_json(cells)},
          {"keys", sort_keys(result, judgement)},
          {"remarks", cells_json(remarks(result))},
          {"failed", needs_attention(result, judgement)},
          {"id", result.id},
          {"reproduce", result.reproduce},
          {"bytes", result.bytes},
          {"flops", result.flops},
          {"points", points}};
}

// With no "<" in the data, nothing in it can close the script element.
std::string script_text(const Json& json) {
  return replace_each(json_line(json), {{'<', "\\u003c"}});
}

}  // namespace

std::string html_report(const Report& report) {
  std::vector<Cell> summary = summary_lines(report);
  for (const std::string& id : report.missing()) summary.push_back({"Missing: " + id, Tone::bad});
  Json data = {{"environment", report.run.environment},
               {"summary", cells_json(summary)},
               {"columns", kCaseColumns},
               {"alignment", kCaseAlignment}};
  if (report.comparison) data["columns"].push_back("gate");
  // A case at a time, as a tree of them all would take ten times the page's memory.
  std::string page =
      fmt::format("{}<script>\nconst data = {};\ndata.cases = [\n", kPageHtml, script_text(data));
  for (std::size_t i = 0; i < report.run.cases.size(); ++i)
    page += script_text(case_json(report.run.cases[i], report.judgement(i))) + ",\n";
  page += fmt::format("];\n{}</script>\n</body>\n</html>\n", kPageScript);
  return page;
}

}  // namespace opbench
