#include "app/result/result.hpp"

#include <array>

#include "app/spec/text.hpp"

namespace opbench {
namespace {

void include_names(std::string& list, const std::string& more) {
  for (const std::string& name : split(more, ';')) {
    if (name.empty() || std::ranges::count(split(list, ';'), name) > 0) continue;
    list += (list.empty() ? "" : "; ") + name;
  }
}

}  // namespace

std::string_view status_name(Status status) {
  constexpr std::array kNames{"pass", "wrong", "error", "unavailable"};
  return kNames.at(static_cast<std::size_t>(status));
}

void Environment::include(const Environment& other) {
  include_names(opbench, other.opbench);
  include_names(device, other.device);
  include_names(driver, other.driver);
  for (const auto& [name, version] : other.libraries) include_names(libraries[name], version);
}

}  // namespace opbench
