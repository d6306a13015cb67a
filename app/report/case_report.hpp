#pragma once

#include <string>
#include <vector>

#include "app/report/table.hpp"
#include "app/result/result.hpp"

namespace opbench {

// One case in full, for a terminal.
std::string case_report(const Result& result, const Painter& paint);

// The messages and warnings of a case, a line each.
std::vector<Cell> remarks(const Result& result);

}  // namespace opbench
