#pragma once

#include <string>
#include <vector>

#include "app/result/result.hpp"

namespace opbench {

// Joins result files. Shards must be all the shards of one sweep, and regain its order. Throws
// UsageError for a gap or a duplicate.
Run merge_files(const std::vector<std::string>& paths);

}  // namespace opbench
