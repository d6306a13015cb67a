#include <CLI/CLI.hpp>
#include <cstdio>

#include "app/cli/commands.hpp"
#include "app/cli/completion.hpp"
#include "app/run/worker_main.hpp"
#include "app/spec/keys.hpp"
#include "app/spec/spec_file.hpp"
#include "app/spec/text.hpp"
#include "app/system/files.hpp"
#include "app/version.hpp"
#include "reference/usage_error.hpp"

namespace opbench {
namespace {

constexpr const char* kFooter = R"(Examples:
  opbench softmax --shape 700x1200x24 --axis 1
  opbench softmax --shape '4096x32..131072*2' --dtype f32,bf16 --html widths.html
  opbench softmax --input x=logits.npy --save out --no-time
  opbench softmax --shape 4096x1024 --kernel my.cu --call 'my_softmax(x, y, rows, cols, stream)'
  opbench check softmax --kernel my.cu --call 'my_softmax(x, y, rows, cols, stream)'
  opbench --config sweep.json --json new.json --gate main.json
  opbench compare main.json new.json --markdown -
  opbench list softmax

Exit codes: 0 passed, 1 wrong result, 2 bad usage, 3 speed regression, 4 could not run.)";

constexpr const char* kCaseGroup = "Case (repeat a flag, or give a,b or a range, to sweep it)";

const char* other_spelling(const Key& key) {
  if (key.name == "backend") return ",--device";
  return key.name == "define" ? ",-D" : "";
}

void add_case_flags(CLI::App& app, Choices& choices) {
  for (const Key& key : case_keys()) {
    const auto record = [&choices, &key](const std::string& text) {
      choices[key.name].push_back(text);
    };
    if (key.form == KeyForm::toggle) {
      app.add_flag_function(
             flag_of(key.name),
             [record](std::int64_t count) { record(count > 0 ? "true" : "false"); }, key.help)
          ->group(kCaseGroup);
      continue;
    }
    if (key.name == "op") {
      app.add_option_function<std::string>(key.name, record, "The operator; see 'opbench list'");
      continue;
    }
    app.add_option(flag_of(key.name) + other_spelling(key))
        ->description(key.help)
        ->type_name(key.placeholder)
        ->take_all()
        ->each(record)
        ->group(kCaseGroup);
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

void add_output_flags(CLI::App& app, Outputs& outputs) {
  for (const OutputFormat& format : output_formats()) {
    app.add_option_function<std::string>(
           flag_of(format.name),
           [&outputs, &format](const std::string& path) { outputs.paths[format.name] = path; },
           format.help)
        ->type_name("FILE")
        ->group("Files to write (- is standard output)");
  }
  add_color_flag(app, outputs.color);
}

CLI::Option* add_threshold_flag(CLI::App& app, std::optional<double>& threshold, const char* help) {
  return app
      .add_option_function<std::string>(
          "--threshold",
          [&threshold](const std::string& text) { threshold = parse_threshold(text); }, help)
      ->type_name("N%");
}

void add_sweep_flags(CLI::App& app, RunOptions& run) {
  const auto add_text = [&](const char* flag, std::optional<std::string>& value, const char* help) {
    return app.add_option_function<std::string>(
        flag, [&value](const std::string& text) { value = text; }, help);
  };
  for (CLI::Option* option : {
           add_text("--config", run.config, "Run a spec file; case flags override it")
               ->type_name("FILE"),
           app.add_option("--filter", run.filters,
                          "Keep the cases whose id contains this; * and ? match anything")
               ->type_name("TEXT")
               ->allow_extra_args(false),
           app.add_flag("--dry-run", run.dry_run, "List the cases and run nothing"),
           app.add_flag("--resume", run.resume, "Go on with an interrupted run"),
           add_text("--shard", run.shard, "Run one share of the cases; auto asks Slurm or MPI")
               ->type_name("I/N|auto"),
           add_text("--gate", run.gate, "Fail on a regression from this result file")
               ->type_name("FILE"),
           add_threshold_flag(app, run.threshold,
                              "Slowdown allowed (default 3%); without --gate, against --baseline"),
       }) {
    option->group("Sweep and gate");
  }
}

void add_check_flags(CLI::App& app, CheckOptions& check) {
  app.add_option(
         "--assume", check.assumptions,
         "What the kernel supports: 'cols <= 1024', 'cols % 4 == 0', 'pow2(cols)', aligned, finite")
      ->type_name("TEXT")
      ->allow_extra_args(false);
  app.add_option("--budget", check.budget_s, "Seconds to search (default 10)")
      ->type_name("SECONDS")
      ->check(CLI::Range(0.001, 1e6).description(""));
  app.add_flag("--large", check.large, "Also try cases past 2^31 elements");
  app.add_flag("--sanitize", check.sanitize, "Also run some cases under compute-sanitizer");
  add_case_flags(app, check.flags);
}

// CLI11 would only list what it did not understand; a near miss deserves the right spelling.
void reject_extras(const CLI::App& app) {
  for (const std::string& word : app.remaining()) {
    if (!word.starts_with("--")) fail("unexpected argument {}", quote(word));
    throw UsageError(unknown_name("flag", word.substr(0, word.find('=')), flags_of(app)));
  }
}

ExitCode run_program(int argc, char** argv) {
  CLI::App app("Is a tensor operator's kernel right, and how fast is it?", "opbench");
  app.allow_extras()->footer(kFooter);
  app.set_version_flag("--version", fmt::format("opbench {}", kVersion));
  app.require_subcommand(0, 1);

  RunOptions run;
  Outputs outputs;
  add_case_flags(app, run.flags);
  add_sweep_flags(app, run);
  add_output_flags(app, outputs);

  std::string subject;
  std::string earlier;
  std::vector<std::string> parts;
  const auto add_command = [&](const char* name, const char* help) {
    return app.add_subcommand(name, help)->footer("");
  };
  CLI::App* list = add_command("list", "Show operators and devices, or one operator");
  list->add_option("op", subject, "The operator to describe");
  add_color_flag(*list, outputs.color);

  CheckOptions hunt;
  CLI::App* check = add_command("check", "Hunt for an input on which a kernel is wrong");
  add_check_flags(*check, hunt);

  CLI::App* compare = add_command("compare", "Gate one result file against an earlier one");
  compare->add_option("old", earlier, "The earlier result file")->required();
  compare->add_option("new", subject, "The result file to judge")->required();
  add_threshold_flag(*compare, run.threshold, "Slowdown allowed (default 3%)");
  CLI::App* report = add_command("report", "Show a result file, or write it in other formats");
  report->add_option("file", subject, "The result file")->required();
  add_threshold_flag(*report, run.threshold, "Also gate each kernel against its baselines");
  CLI::App* merge = add_command("merge", "Join the result files of shards");
  merge->add_option("files", parts, "The result files")->required();
  for (CLI::App* command : {check, compare, report, merge}) add_output_flags(*command, outputs);
  const CLI::App* schema = add_command("schema", "Print the JSON Schema of spec files");

  if (argc > 2 && std::string_view(argv[1]) == kCompleteCommand) {
    write_file("-", completions(app, {argv + 2, argv + argc}));
    return ExitCode::passed;
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help_or_version) {
    return static_cast<ExitCode>(app.exit(help_or_version));
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  reject_extras(app);
  for (const CLI::App* command : app.get_subcommands()) {
    reject_extras(*command);
    if (argv[1] != command->get_name())
      fail("'{}' must come before its flags", command->get_name());
  }
  if (argc == 1) {
    std::fputs(app.help().c_str(), stderr);
    return ExitCode::usage;
  }
  if (list->parsed()) return list_command(subject, outputs.color);
  if (check->parsed()) return check_command(hunt, outputs);
  if (compare->parsed()) return compare_command(earlier, subject, run.threshold, outputs);
  if (report->parsed()) return report_command(subject, run.threshold, outputs);
  if (merge->parsed()) return merge_command(parts, outputs);
  if (!schema->parsed()) return run_command(run, outputs);
  write_file("-", spec_schema());
  return ExitCode::passed;
}

}  // namespace
}  // namespace opbench

int main(int argc, char** argv) {
  using namespace opbench;
  if (argc == 3 && std::string_view(argv[1]) == kWorkerCommand) worker_main(argv[2]);
  try {
    return static_cast<int>(run_program(argc, argv));
  } catch (const std::exception& error) {
    print_error(error.what());
    const bool usage = dynamic_cast<const UsageError*>(&error) != nullptr;
    return static_cast<int>(usage ? ExitCode::usage : ExitCode::not_run);
  }
}
