#include "app/report/figures.hpp"

#include <fmt/format.h>

#include <cmath>

#include "app/timing/statistics.hpp"

namespace opbench {
namespace {

// Samples taken close together agree better than a repeated run would.
constexpr double kSmallestRealDelta = 0.01;

}  // namespace

std::string figure_text(double value) {
  int decimals = 0;
  if (value < 99.95) decimals = value < 9.995 ? 2 : 1;
  if (value < 0.9995) decimals = 3;
  return fmt::format("{:.{}f}", value, decimals);
}

std::string time_text(std::optional<double> microseconds) {
  if (!microseconds) return {};
  if (*microseconds < 1e4) return figure_text(*microseconds) + " us";
  return figure_text(*microseconds / 1e3) + " ms";
}

std::string error_text(double error) { return error == 0 ? "0" : fmt::format("{:.1e}", error); }

std::optional<double> gigabytes_per_second(const Result& result, std::optional<double> time_us) {
  if (!time_us) return std::nullopt;
  return result.bytes / *time_us / 1e3;
}

std::optional<double> share_of_floor(const Result& result, std::optional<double> time_us) {
  if (!time_us || !result.floor_us) return std::nullopt;
  return *result.floor_us / *time_us;
}

std::optional<double> speedup(const Measurement& kernel, const Measurement& baseline) {
  if (!kernel.time_us || !baseline.time_us) return std::nullopt;
  return *baseline.time_us / *kernel.time_us;
}

Cell status_cell(Status status) {
  switch (status) {
    case Status::pass:
      return {"PASS", Tone::good};
    case Status::wrong:
      return {"WRONG", Tone::bad};
    case Status::error:
      return {"ERROR", Tone::bad};
    case Status::unavailable:
      break;
  }
  return {"absent", Tone::caution};
}

Cell delta_cell(const Measurement& kernel, const Measurement& baseline) {
  const auto ratio = speedup(kernel, baseline);
  if (!ratio) return {};
  const double noise =
      std::hypot(summarize(kernel.samples_us).noise, summarize(baseline.samples_us).noise);
  if (std::abs(std::log(*ratio)) <= std::max(noise, kSmallestRealDelta)) return {"equal"};
  if (*ratio > 1) return {figure_text(*ratio) + "x faster", Tone::good};
  return {figure_text(1 / *ratio) + "x slower", Tone::bad};
}

}  // namespace opbench
