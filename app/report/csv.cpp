#include <fmt/ranges.h>

#include <set>

#include "app/report/figures.hpp"
#include "app/report/report.hpp"
#include "app/spec/keys.hpp"
#include "app/spec/text.hpp"

namespace opbench {
namespace {

std::string text_field(std::string_view text) {
  // A spreadsheet would run a field that starts like a formula; an apostrophe makes it text.
  const bool formula = trim(text).find_first_of("=+-@") == 0 || text.find_first_of("\t\r") == 0;
  std::string field = (formula ? "'" : "") + std::string(text);
  if (field.find_first_of(",;\"\t\r\n") == std::string::npos) return field;
  return '"' + replace_each(field, {{'"', "\"\""}}) + '"';
}

// A row that names its own columns, so that the heading cannot drift from the values.
struct Row {
  std::vector<std::string> names;
  std::vector<std::string> fields;

  void text(const std::string& name, std::string_view value) {
    names.push_back(text_field(name));
    fields.push_back(text_field(value));
  }
  void number(const std::string& name, std::optional<double> value) {
    names.push_back(text_field(name));
    fields.push_back(value ? fmt::format("{:.9g}", *value) : "");
  }
};

void add_measurement(Row& row, const std::string& prefix, const Measurement* measurement) {
  const Measurement absent;
  const Measurement& shown = measurement != nullptr ? *measurement : absent;
  row.text(prefix + "status", measurement != nullptr ? status_name(shown.status) : "");
  for (const auto& [name, error] :
       {std::pair("max_abs_error", &Errors::max_abs), std::pair("max_rel_error", &Errors::max_rel),
        std::pair("error_ratio", &Errors::ratio)}) {
    row.number(prefix + name, shown.errors ? std::optional(*shown.errors.*error) : std::nullopt);
  }
  row.number(prefix + "time_us", shown.time_us);
}

struct Columns {
  std::set<std::string> attributes;
  std::set<std::string> baselines;
  bool teraflops = false;
};

Row row_for(const Result& result, const Columns& columns, const Judgement* judgement) {
  Row row;
  row.text("id", result.id);
  row.text("name", result.name);
  row.text("op", result.op);
  row.text("shape", shape_text(result.shape));
  row.text("dtype", result.dtype);
  row.text("backend", result.backend);
  for (const std::string& name : columns.attributes) {
    const auto found = result.attributes.find(name);
    row.text(name, found == result.attributes.end() ? "" : attribute_text(found->second));
  }
  row.text("kernel", result.kernel.name);
  add_measurement(row, "", &result.kernel);
  row.number("floor_us", result.floor_us);
  row.number("gb_per_s", gigabytes_per_second(result, result.kernel.time_us));
  if (columns.teraflops)
    row.number("tflop_per_s", teraflops_per_second(result, result.kernel.time_us));
  row.number("share_of_floor", share_of_floor(result, result.kernel.time_us));
  for (const std::string& name : columns.baselines) {
    const auto found = std::ranges::find(result.baselines, name, &Measurement::name);
    const Measurement* baseline = found == result.baselines.end() ? nullptr : &*found;
    add_measurement(row, name + "_", baseline);
    row.number(name + "_speedup",
               baseline != nullptr ? speedup(result.kernel, *baseline) : std::nullopt);
  }
  if (judgement != nullptr) {
    row.text("gate", change_name(judgement->change));
    row.number("before_us", judgement->before_us);
    row.number("slowdown",
               judgement->before_us ? std::optional(judgement->slowdown) : std::nullopt);
  }
  row.text("message", result.kernel.message);
  row.text("device", result.device);
  row.text("reproduce", result.reproduce);
  return row;
}

std::string line_of(const std::vector<std::string>& fields) {
  return fmt::format("{}\r\n", fmt::join(fields, ","));
}

}  // namespace

std::string csv_report(const Report& report) {
  Columns columns;
  for (const Result& result : report.run.cases) {
    columns.teraflops = columns.teraflops || result.multiplies_matrices;
    for (const auto& [name, value] : result.attributes) columns.attributes.insert(name);
    for (const Measurement& baseline : result.baselines) columns.baselines.insert(baseline.name);
  }
  const Judgement placeholder;
  const Row heading = row_for({}, columns, report.comparison ? &placeholder : nullptr);
  std::string text = line_of(heading.names);
  for (std::size_t i = 0; i < report.run.cases.size(); ++i) {
    text += line_of(row_for(report.run.cases[i], columns, report.judgement(i)).fields);
  }
  for (const std::string& id : report.missing()) {
    std::vector<std::string> fields(heading.names.size());
    fields.front() = text_field(id);
    fields.at(std::ranges::find(heading.names, "gate") - heading.names.begin()) = "missing";
    text += line_of(fields);
  }
  return text;
}

}  // namespace opbench
