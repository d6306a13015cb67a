#include "app/cli/completion.hpp"

#include <CLI/CLI.hpp>
#include <set>

#include "app/spec/keys.hpp"

namespace opbench {
namespace {

using Texts = std::vector<std::string>;

Texts values_of(const CLI::Option& option) {
  const auto key = std::ranges::find_if(
      case_keys(), [&](const Key& one) { return option.check_name(flag_of(one.name)); });
  return key == case_keys().end() ? Texts{} : key->choices;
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
  if (before != nullptr && before->get_expected_min() > 0) return values_of(*before);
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
