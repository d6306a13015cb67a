#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "app/spec/case.hpp"

namespace opbench {

// What a kernel claims to support, so that `check` asks nothing else of it.
class Assumptions {
 public:
  explicit Assumptions(const Operator& op) : op_(&op) {}

  // Any number of these, separated by commas: "cols <= 1024", "cols % 4 == 0", "pow2(cols)",
  // "aligned", "finite", "fill != far". Throws UsageError.
  void add(const std::string& text);

  [[nodiscard]] bool allow(const Case& test) const;
  [[nodiscard]] bool mention(const std::string& size) const;

  // The numbers in the conditions: sizes at and around them are the ones to try.
  [[nodiscard]] std::vector<std::int64_t> landmarks() const;

 private:
  struct Condition {
    const SizeInfo* size = nullptr;
    std::int64_t modulus = 0;
    std::string relation;  // or "pow2"
    std::int64_t bound = 0;

    [[nodiscard]] bool holds(const Problem& problem) const;
  };

  void add_one(const std::string& text);
  [[nodiscard]] const SizeInfo* size_named(std::string_view name) const;

  const Operator* op_;
  std::vector<Condition> conditions_;
  std::set<std::string> excluded_fills_;
  bool aligned_ = false;
};

}  // namespace opbench
