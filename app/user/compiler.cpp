#include "app/user/compiler.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <optional>

#include "app/spec/text.hpp"
#include "app/system/files.hpp"
#include "app/system/process.hpp"
#include "reference/usage_error.hpp"

namespace opbench {
namespace {

namespace fs = std::filesystem;
using Clock = fs::file_time_type::clock;

constexpr std::size_t kMaxSourceBytes = std::size_t{1} << 30;
constexpr std::chrono::days kKeptUnused(30);

fs::path cache_folder() {
  const char* base = std::getenv("XDG_CACHE_HOME");
  const char* home = std::getenv("HOME");
  const bool has_base = base != nullptr && *base != '\0';
  if (!has_base && home == nullptr)
    throw std::runtime_error("set HOME or XDG_CACHE_HOME, for the kernel cache");
  fs::path folder = (has_base ? fs::path(base) : fs::path(home) / ".cache") / "opbench";
  // What is in it gets run, so nobody else may write there.
  if (fs::create_directories(folder)) fs::permissions(folder, fs::perms::owner_all);
  return folder;
}

void remove_unused(const fs::path& folder) {
  std::error_code ignored;  // another process may be tidying too
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    const auto used = entry.last_write_time(ignored);
    if (!ignored && Clock::now() - used > kKeptUnused) fs::remove_all(entry, ignored);
  }
}

std::string digest(std::string_view text) {
  return fmt::format("{:016x}", std::hash<std::string_view>()(text));
}

// The prerequisites in a Makefile rule, as compilers write it.
std::vector<std::string> prerequisites(std::string_view rule) {
  std::vector<std::string> paths(1);
  for (std::size_t i = rule.find(": ") + 1; i < rule.size(); ++i) {
    const std::string_view pair = rule.substr(i, 2);
    if (pair == "\\ " || pair == "\\#" || pair == "$$") {
      paths.back() += rule[++i];
    } else if (rule[i] != ' ' && rule[i] != '\t' && rule[i] != '\n' && pair != "\\\n") {
      paths.back() += rule[i];
    } else if (!paths.back().empty()) {
      paths.emplace_back();
    }
  }
  std::erase(paths, "");
  return paths;
}

// Nothing if one of the files has gone.
std::optional<std::string> digest_of_files(const std::vector<std::string>& paths) {
  std::string all;
  for (const std::string& path : paths) {
    if (!fs::is_regular_file(path)) return std::nullopt;
    all += digest(read_file(path, kMaxSourceBytes));
  }
  return digest(all);
}

void require_success(const ProgramEnd& compiler) {
  // A file's own #define would silently beat -D, and every variant would be the same.
  const std::string& output = compiler.output;
  const bool overridden =
      output.find("<command-line>: note: this is the location of the previous definition") !=
      std::string::npos;
  if (compiler.code == 0 && !overridden) return;
  std::fputs(output.c_str(), stderr);
  const std::vector<std::string> lines = split(output, '\n');
  const auto first = std::ranges::find_if(lines, [&](const std::string& line) {
    return line.find(overridden ? "redefined" : "error") != std::string::npos;
  });
  if (first != lines.end() && first->find("__bang_") != std::string::npos &&
      first->find("declar") != std::string::npos)
    fail("it uses an intrinsic that is missing: {}", *first);
  fail("it does not compile: {}{}", first == lines.end() ? lines.front() : *first,
       overridden ? "; put #ifndef around the file's own definition, so that -D can set it" : "");
}

}  // namespace

fs::path compile_library(const Compilation& job) {
  const fs::path entry =
      cache_folder() /
      digest(fmt::format("{}\n{}\n{}\n{}\n{}\n{}", job.command, job.trailing_flags, job.machine,
                         file_version(job.command.front()),
                         job.trailing_flags.empty() ? "" : fs::current_path().string(),
                         fmt::format("{}{}", job.source, job.headers)));
  const fs::path listing = entry / "includes";
  const auto library_for = [&](const std::vector<std::string>& includes) {
    return entry / (digest_of_files(includes).value_or("absent") + ".so");
  };
  if (fs::exists(listing)) {
    fs::path cached = library_for(split(read_file(listing, kMaxSourceBytes), '\n'));
    fs::last_write_time(entry, Clock::now());
    if (fs::exists(cached)) return cached;
  }

  remove_unused(entry.parent_path());
  fs::create_directories(entry);
  const fs::path source = entry / ("call" + job.extension);
  write_file(source, job.source);
  const std::string scratch = entry / fmt::format("build-{}", getpid());
  for (const auto& [name, text] : job.headers) write_file(entry / name, text);
  const auto compile = [&](std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), job.command.begin(), job.command.end());
    arguments.insert(arguments.end(), job.trailing_flags.begin(), job.trailing_flags.end());
    require_success(run_to_end(arguments));
  };
  const auto started = Clock::now();
  if (job.rewrite == nullptr) {
    compile({source, "-o", scratch + ".so", "-MD", "-MF", scratch + ".d"});
  } else {
    const std::string text = scratch + ".ii";
    compile({"-E", "-I", entry, source, "-o", text, "-MD", "-MF", scratch + ".d"});
    write_file(text, job.rewrite(read_file(text, kMaxSourceBytes)));
    compile({text, "-o", scratch + ".so"});
    fs::remove(text);
  }

  std::vector<std::string> includes = prerequisites(read_file(scratch + ".d", kMaxSourceBytes));
  fs::remove(scratch + ".d");
  // nvcc also lists the names in #line directives.
  std::erase_if(includes, [&](const std::string& path) {
    return fs::path(path).parent_path() == entry || !fs::exists(path);
  });
  for (const std::string& flag : job.trailing_flags) {
    if (fs::is_regular_file(flag)) includes.push_back(flag);  // an object file or a library
  }
  // A file saved while it was being compiled may not be the file that was compiled.
  const bool edited = std::ranges::any_of(includes, [&](const std::string& path) {
    const auto written = fs::last_write_time(path);
    return written > started && written < Clock::now();
  });
  if (edited) return scratch + ".so";
  fs::path library = library_for(includes);
  fs::rename(scratch + ".so", library);
  write_file(listing, fmt::format("{}", fmt::join(includes, "\n")));
  return library;
}

}  // namespace opbench
