#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <unordered_map>

#include "app/result/result.hpp"
#include "app/spec/case.hpp"
#include "app/system/descriptor.hpp"

namespace opbench {

// The finished cases of a sweep in progress, a line each, so that they outlive any kind of exit.
class Journal {
 public:
  // Without `resume`, an earlier journal at `path` is set aside. Throws if one is in use.
  Journal(std::filesystem::path path, bool resume);

  // An earlier run's outcome, if it is from this build, the same device model, the same settings
  // and unchanged input files. Errors are not kept: the interruption may have caused them.
  [[nodiscard]] const CaseOutcome* find(const Case& test, const std::string& device) const;

  void record(const Case& test, const CaseOutcome& outcome) const;
  void remove() const;

  // Where an earlier journal went, if one was set aside.
  [[nodiscard]] const std::optional<std::filesystem::path>& set_aside() const { return set_aside_; }

 private:
  void open_locked();
  void read_entries();

  std::filesystem::path path_;
  Descriptor file_;
  std::unordered_map<std::string, CaseOutcome> entries_;
  std::optional<std::filesystem::path> set_aside_;
};

}  // namespace opbench
