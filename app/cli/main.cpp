#include <CLI/CLI.hpp>
#include <cstdio>

#include "app/cli/commands.hpp"
#include "app/run/worker_main.hpp"
#include "app/spec/keys.hpp"
#include "app/spec/text.hpp"
#include "app/version.hpp"
#include "reference/usage_error.hpp"

namespace opbench {
namespace {

constexpr const char* kFooter = R"(Examples:
  opbench softmax --shape 700x1200x24 --axis 1
  opbench log_softmax --shape 2048x50257 --dtype bf16 --json result.json
  opbench softmax --input x=logits.npy --save out --no-time
  opbench list softmax

Exit codes: 0 passed, 1 wrong result, 2 bad usage, 3 speed regression, 4 could not run.)";

void add_case_flags(CLI::App& app, Settings& settings) {
  for (const Key& key : case_keys()) {
    const auto record = [&settings, &key](const std::string& text) {
      settings.emplace_back(key.name, text);
    };
    if (key.form == KeyForm::toggle) {
      app.add_flag_function(
             flag_of(key.name),
             [record](std::int64_t count) { record(count > 0 ? "true" : "false"); }, key.help)
          ->group("Case");
      continue;
    }
    if (key.name == "op") {
      app.add_option_function<std::string>(key.name, record, "The operator; see 'opbench list'");
      continue;
    }
    app.add_option(flag_of(key.name) + (key.name == "backend" ? ",--device" : ""))
        ->description(key.help)
        ->type_name(key.placeholder)
        ->take_all()
        ->each(record)
        ->group("Case");
  }
}

void add_color_flag(CLI::App& app, std::string& color) {
  app.add_option_function<std::string>(
         "--color",
         [&color](const std::string& text) {
           const std::vector<std::string> choices{"auto", "always", "never"};
           color = choices[parse_choice("--color value", text, choices)];
         },
         "auto (default), always or never")
      ->type_name("WHEN");
}

// CLI11 would only list what it did not understand; a near miss deserves the right spelling.
void reject_extras(const CLI::App& app) {
  for (const std::string& word : app.remaining()) {
    if (!word.starts_with("--")) fail("unexpected argument {}", quote(word));
    std::vector<std::string> flags;
    for (const CLI::Option* option : app.get_options()) {
      for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
    }
    throw UsageError(unknown_name("flag", word.substr(0, word.find('=')), flags));
  }
}

ExitCode run_program(int argc, char** argv) {
  CLI::App app("Is a tensor operator's kernel right, and how fast is it?", "opbench");
  app.allow_extras()->footer(kFooter);
  app.set_version_flag("--version", fmt::format("opbench {}", kVersion));
  app.require_subcommand(0, 1);

  RunOptions run;
  add_case_flags(app, run.settings);
  app.add_option("--json", run.json, "Write the result file; - is standard output")
      ->type_name("FILE");
  add_color_flag(app, run.color);

  std::string listed;
  CLI::App* list = app.add_subcommand("list", "Show operators and devices, or one operator");
  list->add_option("op", listed, "The operator to describe");
  add_color_flag(*list, run.color);

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help_or_version) {
    return static_cast<ExitCode>(app.exit(help_or_version));
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  reject_extras(app);
  reject_extras(*list);
  if (argc == 1) {
    std::fputs(app.help().c_str(), stderr);
    return ExitCode::usage;
  }
  return list->parsed() ? list_command(listed, run.color) : run_command(run);
}

}  // namespace
}  // namespace opbench

int main(int argc, char** argv) {
  using namespace opbench;
  if (argc == 3 && std::string_view(argv[1]) == kWorkerCommand) worker_main(argv[2]);
  try {
    return static_cast<int>(run_program(argc, argv));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "opbench: %s\n", printable(error.what()).c_str());
    const bool usage = dynamic_cast<const UsageError*>(&error) != nullptr;
    return static_cast<int>(usage ? ExitCode::usage : ExitCode::not_run);
  }
}
