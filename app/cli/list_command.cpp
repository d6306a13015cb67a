#include <fmt/ranges.h>
#include <unistd.h>

#include <set>

#include "app/cli/commands.hpp"
#include "app/report/table.hpp"
#include "app/run/worker.hpp"
#include "app/spec/keys.hpp"
#include "app/system/files.hpp"
#include "app/user/shim.hpp"
#include "kernels/implementation.hpp"
#include "reference/number_format.hpp"

namespace opbench {
namespace {

using Rows = std::vector<std::vector<Cell>>;

std::string section(const std::string& title, const Rows& rows, const Painter& paint) {
  return paint({title, Tone::strong}) + "\n" + table_text(rows, "llll", paint);
}

std::string dtypes_text(const Operator& op) {
  std::vector<std::string_view> names;
  for (const Dtype dtype : op.dtypes) names.push_back(format_of(dtype).name);
  return fmt::format("{}", fmt::join(names, " "));
}

Rows operator_rows() {
  Rows rows;
  for (const std::string& name : operator_names()) {
    const Operator& op = find_operator(name);
    std::vector<std::string> flags;
    for (const AttributeInfo& attribute : op.attributes) flags.push_back(flag_of(attribute.name));
    rows.push_back(
        {{name}, {dtypes_text(op)}, {fmt::format("{}", fmt::join(flags, " "))}, {op.summary}});
  }
  return rows;
}

Rows device_rows() {
  Rows rows;
  for (const std::string& kind : find_key("backend").choices) {
    if (kind == "auto") continue;
    for (int index = 0, count = 1; index < count; ++index) {
      const Worker worker({kind, index == 0 ? "" : std::to_string(index)});
      const DeviceInfo& device = worker.device();
      count = std::max(count, device.siblings);
      const Cell what =
          worker.problem().empty() ? Cell{device.model} : Cell{worker.problem(), Tone::faint};
      rows.push_back({{device.backend.text()}, what});
    }
  }
  return rows;
}

std::string operator_text(const Operator& op, const Painter& paint) {
  Rows tensors;
  for (const TensorInfo& tensor : op.tensors) {
    const char* input =
        std::array{"input", "optional input", "input, by default from a forward pass", ""}.at(
            static_cast<std::size_t>(tensor.role));
    const std::string output =
        tensor.overwrites.empty() ? "output" : "output, over " + tensor.overwrites;
    tensors.push_back(
        {{tensor.name}, {tensor.role == Role::output ? output : input}, {tensor.help}});
  }
  Rows attributes;
  for (const AttributeInfo& attribute : op.attributes) {
    attributes.push_back({{flag_of(attribute.name)},
                          {"default " + attribute_text(attribute.fallback)},
                          {attribute.help},
                          {fmt::format("{}", fmt::join(attribute.choices, ", "))}});
  }
  std::map<std::string, std::set<std::string>> by_backend;
  for (const Provider& provider : registered<Provider>()) {
    if (std::ranges::count(provider.operators, op.name) == 0) continue;
    by_backend[provider.backend].insert(provider.name);
  }
  Rows scope{{{"T"}, {"type"}, {"float, __half or __nv_bfloat16"}}};
  for (const ScopeEntry& entry : call_scope(op))
    scope.push_back({{entry.name}, {entry.type}, {entry.help}});
  Rows implementations;
  for (const auto& [backend, names] : by_backend) {
    implementations.push_back(
        {{backend}, {fmt::format("{} torch torch-compile", fmt::join(names, " "))}});
  }
  return fmt::format("{}: {}\n\n{}\n{}\n{}\n{}\n{}", paint({op.name, Tone::strong}), op.summary,
                     section("Tensors", tensors, paint), section("Attributes", attributes, paint),
                     section("Dtypes", {{{dtypes_text(op)}}}, paint),
                     section("Kernels and baselines", implementations, paint),
                     section("Names in --call", scope, paint));
}

}  // namespace

ExitCode list_command(const std::string& op, const std::string& color) {
  const Painter paint(color, STDOUT_FILENO);
  write_file("-", op.empty() ? section("Operators", operator_rows(), paint) + "\n" +
                                   section("Backends and devices", device_rows(), paint)
                             : operator_text(find_operator(op), paint));
  return ExitCode::passed;
}

}  // namespace opbench
