#pragma once

#include <cstddef>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace opbench {

struct JsonFile {
  nlohmann::ordered_json root;
  // For each object in a list at the top, or in the list under "cases", the line it starts on.
  std::vector<int> case_lines;

  // "sweep.json:12: cases[3]". All earlier entries must be objects.
  [[nodiscard]] std::string place_of_case(const std::string& name,
                                          const nlohmann::ordered_json& entry,
                                          std::size_t index) const;
};

// Allows comments. Throws UsageError, naming the file and the line, also for a repeated key and
// for nesting that no file of ours needs.
JsonFile parse_json(std::string_view text, const std::string& name);

}  // namespace opbench
