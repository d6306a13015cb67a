#include "app/spec/kernel_name.hpp"

#include <cctype>
#include <filesystem>
#include <map>

namespace opbench {

KernelName::KernelName(const std::string& text) {
  static const std::map<std::string, KernelKind> extensions{
      {".cu", KernelKind::cuda_source}, {".cuh", KernelKind::cuda_source},
      {".cpp", KernelKind::cpp_source}, {".cc", KernelKind::cpp_source},
      {".cxx", KernelKind::cpp_source}, {".so", KernelKind::library},
      {".py", KernelKind::python},      {".mlu", KernelKind::bang_source}};
  if (text == "torch" || text == "torch-compile") kind = KernelKind::torch;
  std::string file = text;
  if (const std::size_t end = text.rfind(".py:"); end != std::string::npos) {
    file = text.substr(0, end + 3);
    function = text.substr(end + 4);
  }
  const std::filesystem::path name = std::filesystem::path(file).filename();
  const bool versioned_library = name.string().find(".so.") != std::string::npos;
  const auto found = extensions.find(versioned_library ? ".so" : name.extension());
  if (found == extensions.end()) return;
  kind = found->second;
  path = file;
}

std::set<std::string> identifiers_in(std::string_view code) {
  const auto in_word = [&](std::size_t at) {
    return at < code.size() &&
           (std::isalnum(static_cast<unsigned char>(code[at])) != 0 || code[at] == '_');
  };
  std::set<std::string> names;
  for (std::size_t start = 0; start < code.size(); ++start) {
    std::size_t end = start;
    while (in_word(end)) ++end;
    const std::string_view before = code.substr(0, start);
    const bool is_member =
        before.ends_with('.') || before.ends_with("->") || before.ends_with("::");
    if (end > start && !is_member && std::isdigit(static_cast<unsigned char>(code[start])) == 0) {
      names.emplace(code.substr(start, end - start));
    }
    start = end;
  }
  return names;
}

}  // namespace opbench
