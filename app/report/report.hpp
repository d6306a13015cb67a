#pragma once

// Every report is made from one run, and from its comparison if it was gated.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "app/gate/gate.hpp"
#include "app/report/table.hpp"
#include "app/result/result.hpp"

namespace opbench {

struct Report {
  Run run;
  std::optional<Comparison> comparison;

  [[nodiscard]] const Judgement* judgement(std::size_t index) const {
    return comparison ? &comparison->cases[index] : nullptr;
  }
  [[nodiscard]] std::span<const std::string> missing() const {
    return comparison ? comparison->missing : std::span<const std::string>();
  }
};

std::string csv_report(const Report& report);
std::string junit_report(const Report& report);
std::string markdown_report(const Report& report);
std::string html_report(const Report& report);

}  // namespace opbench
