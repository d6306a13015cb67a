#pragma once

// Runs the built programs as a user would.

#include <sys/types.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace opbench::test {

// A folder that is removed with its contents.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] std::string path(const std::string& name) const { return folder_ / name; }
  // Returns the path, which callers may ignore.
  // NOLINTNEXTLINE(modernize-use-nodiscard)
  std::string write(const std::string& name, const std::string& contents) const;

 private:
  std::filesystem::path folder_;
};

std::string read_text(const std::string& path);

struct Finished {
  int code = 0;  // minus the signal's number if one ended it
  std::string out;
  std::string err;

  [[nodiscard]] nlohmann::json json() const { return nlohmann::json::parse(out); }
  [[nodiscard]] nlohmann::json first_case() const { return json().at("cases").at(0); }
};

using Words = std::vector<std::string>;

// Splits at spaces, then adds `more` as they are.
Words words(const std::string& line, const Words& more = {});

class Program {
 public:
  // `name` is a program beside the tests. `environment` has NAME=VALUE entries to add.
  Program(const std::string& name, Words arguments, Words environment = {});

  [[nodiscard]] pid_t id() const { return id_; }
  [[nodiscard]] std::string output_so_far() const;
  Finished wait();

 private:
  Scratch streams_;
  pid_t id_ = 0;
};

Finished opbench(const std::string& line, const Words& more = {});
Finished planted(const std::string& line, const Words& more = {});

}  // namespace opbench::test
