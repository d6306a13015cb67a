#include "app/cli/completion.hpp"

#include <CLI/CLI.hpp>
#include <set>

#include "app/spec/keys.hpp"
#include "reference/number_format.hpp"

namespace opbench {
namespace {

using Texts = std::vector<std::string>;

Texts values_of(const std::string& flag) {
  if (flag == "--backend" || flag == "--device") return backend_kinds();
  Texts values;
  if (flag == "--dtype") {
    for (const std::string& name : operator_names()) {
      for (const Dtype dtype : find_operator(name).dtypes)
        values.emplace_back(format_of(dtype).name);
    }
  }
  const auto key =
      std::ranges::find(case_keys(), flag, [](const Key& one) { return flag_of(one.name); });
  return key == case_keys().end() || key->choices.empty() ? values : key->choices;
}

Texts candidates(const CLI::App& app, std::span<char* const> words) {
  const CLI::App* command = &app;
  Texts found;
  for (const CLI::App* each : app.get_subcommands({})) {
    if (words.size() == 1) found.push_back(each->get_name());
    if (words.size() > 1 && words.front() == each->get_name()) command = each;
  }
  if (words.back()[0] == '-') return flags_of(*command);
  const CLI::Option* before =
      words.size() < 2 ? nullptr : command->get_option_no_throw(words[words.size() - 2]);
  if (before != nullptr && before->get_expected_min() > 0)
    return values_of(words[words.size() - 2]);
  if (command->get_option_no_throw("op") != nullptr)
    std::ranges::copy(operator_names(), std::back_inserter(found));
  return found;
}

}  // namespace

Texts flags_of(const CLI::App& command) {
  Texts flags;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
  }
  return flags;
}

std::string completions(const CLI::App& app, std::span<char* const> words) {
  const Texts all = candidates(app, words);
  std::string lines;
  for (const std::string& one : std::set(all.begin(), all.end())) {
    if (one.starts_with(words.back())) lines += one + '\n';
  }
  return lines;
}

}  // namespace opbench
