#pragma once

// What the terminal, Markdown and HTML reports say, apart from how they lay it out.

#include <string>
#include <vector>

#include "app/report/report.hpp"

namespace opbench {

// A few sentences: counts, mean speed-ups, the worst cases and the gate's verdict.
std::vector<Cell> summary_lines(const Report& report);

// The columns of a table of cases, and 'l' or 'r' for each.
extern const std::vector<std::string> kCaseColumns;
inline constexpr std::string_view kCaseAlignment = "llrrrrrrl";
std::vector<Cell> case_cells(const Result& result);

// "regressed: +5.2% from 61.0 us, noise 1.4%"
Cell judgement_cell(const Judgement& judgement);

// Whether a reader must see this case: it failed, or the gate has something to say against it.
bool needs_attention(const Result& result, const Judgement* judgement);

}  // namespace opbench
