#include "app/spec/spec_file.hpp"

#include <fmt/ranges.h>

#include <cmath>
#include <filesystem>

#include "app/spec/keys.hpp"
#include "app/spec/text.hpp"
#include "app/system/files.hpp"
#include "app/system/json_file.hpp"
#include "reference/usage_error.hpp"

namespace opbench {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;
using Texts = std::vector<std::string>;

constexpr std::size_t kMaxSpecBytes = std::size_t{64} << 20;

std::string scalar_text(const Json& value) {
  if (value.is_string()) return value;
  if (value.is_structured() || value.is_null()) {
    fail("expected text or a number, not {}", quote(value.dump()));
  }
  // Programs often write a whole number as 700.0.
  const bool whole = value.is_number_float() && std::abs(value.get<double>()) < 0x1p53 &&
                     value.get<double>() == std::trunc(value.get<double>());
  return whole ? std::to_string(value.get<std::int64_t>()) : value.dump();
}

Texts scalar_texts(const Json& value) {
  if (!value.is_array()) return {scalar_text(value)};
  Texts texts;
  for (const Json& item : value) texts.push_back(scalar_text(item));
  return texts;
}

Texts shape_texts(const Json& value) {
  const auto one_shape = [](const Json& sizes) {
    return fmt::format("{}", fmt::join(scalar_texts(sizes), "x"));
  };
  const auto numbers = std::ranges::count_if(value, &Json::is_number);
  if (!value.is_array() || numbers == std::ssize(value)) return {one_shape(value)};
  if (numbers > 0) {
    fail(R"({} could be one shape or several; write one as "8x16", several as ["8", "16"])",
         quote(value.dump()));
  }
  Texts shapes;
  for (const Json& item : value) shapes.push_back(one_shape(item));
  return shapes;
}

std::string with_paths_from(const fs::path& folder, KeyForm form, const std::string& text) {
  if (form == KeyForm::kernels) {
    Texts names = split(text, ',');
    for (std::string& name : names) name = with_paths_from(folder, KeyForm::kernel, name);
    return fmt::format("{}", fmt::join(names, ","));
  }
  const bool names_file = !KernelName(text).path.empty() || text.find('/') != std::string::npos;
  if (form != KeyForm::path && form != KeyForm::paths && (form != KeyForm::kernel || !names_file))
    return text;
  const std::size_t start = form == KeyForm::paths ? text.find('=') + 1 : 0;
  return text.substr(0, start) + (folder / text.substr(start)).string();
}

Texts texts_for(const Key& key, const Json& value, const fs::path& folder) {
  if (value.is_null()) return {};  // cancels a default
  if (value.is_array() && value.empty()) {
    if (!collects(key.form)) fail("an empty list would make no cases");
    return key.name == "baseline" ? Texts{"none"} : Texts{};
  }
  if (key.form == KeyForm::shape) return shape_texts(value);

  Texts texts;
  if (value.is_object() && is_table(key.form)) {
    for (const auto& item : value.items()) {
      texts.push_back(fmt::format("{}={}", item.key(), fmt::join(scalar_texts(item.value()), ",")));
    }
  } else {
    texts = scalar_texts(value);
  }
  for (std::string& text : texts) text = with_paths_from(folder, key.form, text);
  return texts;
}

Choices read_choices(const Json& object, const fs::path& folder) {
  if (!object.is_object()) fail("expected keys and values in braces, not {}", quote(object.dump()));
  Choices choices;
  for (const auto& item : object.items()) {
    if (item.key() == "$schema") continue;
    const Key& key = find_key(item.key());
    if (choices.contains(key.name)) fail("key '{}' appears twice", key.name);
    in_place(key.name, [&] { choices[key.name] = texts_for(key, item.value(), folder); });
  }
  return choices;
}

// The value of "defaults" or "cases", however it is capitalised.
const Json* section(const Json& root, std::string_view name) {
  for (const auto& item : root.items()) {
    if (canonical_name(item.key()) == name) return &item.value();
  }
  return nullptr;
}

bool has_sections(const Json& root) {
  return root.is_object() && std::ranges::any_of(root, [](const Json& value) {
           return value.is_array() && !value.empty() && value.front().is_object();
         });
}

}  // namespace

Spec read_spec(const std::string& path) {
  const JsonFile file = parse_json(read_file(path, kMaxSpecBytes), path);
  const fs::path folder = fs::path(path).parent_path();
  const Json* cases = &file.root;
  Spec spec;
  in_place(path, [&] {
    const Json& root = file.root;
    const Json* defaults = section(root, "defaults");
    if (defaults == nullptr && section(root, "cases") == nullptr && !has_sections(root)) return;
    if (root.contains("environment")) fail("this is a result file, not a spec");
    for (const auto& item : root.items())
      parse_choice("top-level key", item.key(), {"cases", "defaults", "$schema"});
    cases = section(root, "cases");
    if (cases == nullptr) fail("there are defaults but no \"cases\"");
    if (defaults != nullptr)
      in_place("defaults", [&] { spec.defaults = read_choices(*defaults, folder); });
  });

  const auto add = [&](const Json& entry, const std::string& place) {
    in_place(place, [&] { spec.sweeps.push_back({place, read_choices(entry, folder)}); });
  };
  if (!cases->is_array()) add(*cases, path);
  for (std::size_t i = 0; cases->is_array() && i < cases->size(); ++i) {
    add((*cases)[i], file.place_of_case(path, (*cases)[i], i));
  }
  return spec;
}

}  // namespace opbench
