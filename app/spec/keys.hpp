#pragma once

// Every key of a case. Flags, spec keys, help and the schema come from this one table.

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "app/spec/case.hpp"

namespace opbench {

enum class KeyForm : std::uint8_t {
  swept,    // one value a case; several are swept, and may be written "a,b" or as a range
  shape,    // swept, but a comma separates sizes
  text,     // swept, but taken literally
  path,     // text that names a place relative to the spec file
  list,     // all values apply to one case
  table,    // a list of NAME=VALUE
  paths,    // a table whose values are paths
  kernel,   // text that may be a path
  kernels,  // a list of those
  macros,   // a table, each of whose values is swept
  toggle,   // a flag that takes no value
};

constexpr bool collects(KeyForm form) {
  return form == KeyForm::list || form == KeyForm::kernels || form == KeyForm::table ||
         form == KeyForm::paths;
}

constexpr bool is_table(KeyForm form) {
  return form == KeyForm::table || form == KeyForm::paths || form == KeyForm::macros;
}

struct Key {
  std::string name;
  KeyForm form = KeyForm::swept;
  std::string placeholder;
  std::string help;
  bool identifies = false;  // changes what is measured, so it is part of the id
  std::function<void(Case&, const std::string&)> read;
  // The values that `read` needs to restore the case; none for a default.
  std::function<std::vector<std::string>(const Case&)> write;
  std::vector<std::string> choices;
  bool is_attribute = false;
};

// The common keys, "op" first, then one for each attribute of any operator.
const std::vector<Key>& case_keys();

// Throws UsageError, naming the nearest key.
const Key& find_key(std::string_view name);

const Operator& find_operator(std::string_view name);
std::vector<std::string> operator_names();
BackendName parse_backend(std::string_view text);
std::string attribute_text(const AttributeValue& value);
std::string flag_of(std::string_view key);

}  // namespace opbench
