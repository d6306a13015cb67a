#include "app/report/figures.hpp"

#include <fmt/format.h>

#include <cmath>

#include "app/timing/statistics.hpp"

namespace opbench {
namespace {

// Samples taken close together agree better than a repeated run would.
constexpr double kSmallestRealDelta = 0.01;

std::string error_text(double error) { return error == 0 ? "0" : fmt::format("{:.1e}", error); }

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

std::string percent_text(double share) { return fmt::format("{:.0f}%", 100 * share); }

std::optional<double> gigabytes_per_second(const Result& result, std::optional<double> time_us) {
  if (!time_us) return std::nullopt;
  return result.bytes / *time_us / 1e3;
}

std::optional<double> teraflops_per_second(const Result& result, std::optional<double> time_us) {
  if (!time_us || !result.multiplies_matrices) return std::nullopt;
  return result.flops / *time_us / 1e6;
}

std::optional<double> share_of_floor(const Result& result, std::optional<double> time_us) {
  if (!time_us || !result.floor_us) return std::nullopt;
  return *result.floor_us / *time_us;
}

std::optional<double> speedup(const Measurement& kernel, const Measurement& baseline) {
  if (!kernel.time_us || !baseline.time_us) return std::nullopt;
  return *baseline.time_us / *kernel.time_us;
}

Figures figures_of(const Result& result, const Measurement& measurement) {
  Figures figures;
  if (const auto& errors = measurement.errors) {
    figures.max_abs = error_text(errors->max_abs);
    figures.max_rel = error_text(errors->max_rel);
    figures.of_bound =
        errors->ratio < 1000 ? figure_text(errors->ratio) : error_text(errors->ratio);
  }
  figures.time = time_text(measurement.time_us);
  if (const auto rate = gigabytes_per_second(result, measurement.time_us))
    figures.rate = figure_text(*rate);
  if (const auto rate = teraflops_per_second(result, measurement.time_us))
    figures.teraflops = figure_text(*rate);
  if (const auto share = share_of_floor(result, measurement.time_us))
    figures.of_floor = percent_text(*share);
  if (!measurement.samples_us.empty()) {
    figures.spread = fmt::format("±{:.1f}%", 100 * summarize(measurement.samples_us).noise);
  }
  return figures;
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
