#pragma once

// Which of a spec's cases one process runs.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "app/result/result.hpp"
#include "app/spec/case.hpp"

namespace opbench {

// Keeps the first of identical cases. Throws UsageError for different cases with one id.
void remove_repeats(std::vector<Case>& cases);

// Cases that would save to one folder each get a folder inside it.
void separate_save_folders(std::vector<Case>& cases);

// Each filter is a wildcard pattern found anywhere in an id. Any may match; no filters match all.
bool passes_filters(const std::vector<std::string>& filters, const std::string& id);

// "I/N", or "auto" to ask the scheduler's environment variables.
Shard parse_shard(std::string_view text);

// Removes the other shards' cases and returns their ids. Fills in what identifies the whole.
std::vector<std::string> keep_shard(std::vector<Case>& cases, Shard& shard);

}  // namespace opbench
