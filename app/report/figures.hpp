#pragma once

// The figures that every report derives from a result, and how they are written.

#include <optional>
#include <string>

#include "app/report/table.hpp"
#include "app/result/result.hpp"

namespace opbench {

std::string time_text(std::optional<double> microseconds);
std::string percent_text(double share);
// Three significant digits, without an exponent.
std::string figure_text(double value);

std::optional<double> gigabytes_per_second(const Result& result, std::optional<double> time_us);
std::optional<double> teraflops_per_second(const Result& result, std::optional<double> time_us);
std::optional<double> share_of_floor(const Result& result, std::optional<double> time_us);
// The baseline's time over the kernel's.
std::optional<double> speedup(const Measurement& kernel, const Measurement& baseline);

// Each is empty if it was not measured.
struct Figures {
  std::string max_abs;
  std::string max_rel;
  std::string of_bound;
  std::string time;
  std::string spread;
  std::string rate;
  std::string teraflops;  // only for products of matrices
  std::string of_floor;
};
Figures figures_of(const Result& result, const Measurement& measurement);

Cell status_cell(Status status);
// "2.10x faster" or "1.30x slower" if the difference exceeds the noise, else "equal".
Cell delta_cell(const Measurement& kernel, const Measurement& baseline);

}  // namespace opbench
