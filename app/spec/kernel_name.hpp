#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

namespace opbench {

enum class KernelKind : std::uint8_t {
  registered,
  torch,
  cuda_source,
  bang_source,
  cpp_source,
  library,
  python
};

// What follows --kernel or --baseline: "cudnn", "torch", "my.cu" or "my.py:function".
struct KernelName {
  KernelKind kind = KernelKind::registered;
  std::string path;  // empty unless it is a file
  std::string function;

  explicit KernelName(const std::string& text);

  [[nodiscard]] bool needs_call() const { return !path.empty() && kind != KernelKind::python; }
  [[nodiscard]] bool needs_python() const {
    return kind == KernelKind::torch || kind == KernelKind::python;
  }
};

// The names in a C++ statement, apart from members.
std::set<std::string> identifiers_in(std::string_view code);

}  // namespace opbench
