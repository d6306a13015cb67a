#pragma once

#include <span>
#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace opbench {

inline constexpr const char* kCompleteCommand = "complete";

std::vector<std::string> flags_of(const CLI::App& command);

// What the last of the words typed so far could become, one on each line. With nothing, the shell
// offers files.
std::string completions(const CLI::App& app, std::span<char* const> words);

}  // namespace opbench
