#pragma once

#include <cstddef>
#include <functional>
#include <nlohmann/json.hpp>
#include <string>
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

// Is given each case and its place as it is read, in place of the root, so that a long file needs
// little memory. From the first entry that is no object, the root keeps them.
using CaseTaker = std::function<void(const nlohmann::ordered_json&, const std::string&)>;

// Allows comments. Throws UsageError, naming the file and the line, also for a repeated key and
// for nesting or lists that no file of ours needs.
JsonFile parse_json(std::string text, const std::string& name, const CaseTaker& take_case = {});

}  // namespace opbench
