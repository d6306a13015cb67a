#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace opbench {

struct Compilation {
  std::vector<std::string> command;  // a compiler and its flags
  std::vector<std::string> trailing_flags;
  std::string source;
  std::string extension;
  std::string machine;                         // whatever else the result depends on
  std::map<std::string, std::string> headers;  // by name, for the source to include
  std::string (*rewrite)(std::string_view preprocessed) = nullptr;
};

// The path of a shared library made from the source, from the cache if the source, all that it
// includes, the flags and the compiler are unchanged. If compiling fails, the compiler's output
// goes to standard error and its first error is thrown as a UsageError.
std::filesystem::path compile_library(const Compilation& job);

}  // namespace opbench
