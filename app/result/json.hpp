#pragma once

// The result file's JSON, which is also how a worker sends a result.

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "app/result/result.hpp"

namespace opbench {

using Json = nlohmann::ordered_json;

inline constexpr int kResultFormat = 1;
inline constexpr std::size_t kMaxResultBytes = std::size_t{4} << 30;

void to_json(Json& json, const Result& result);
void from_json(const Json& json, Result& result);
void to_json(Json& json, const Environment& environment);
void from_json(const Json& json, Environment& environment);

// On one line. Bytes that are not UTF-8 become U+FFFD.
std::string json_line(const Json& json);

std::string result_file_text(const Run& run);

// Throws UsageError, naming the file and the place in it.
Run read_run(const std::string& path);

}  // namespace opbench
