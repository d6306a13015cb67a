#pragma once

#include <chrono>
#include <cstddef>
#include <set>
#include <string>
#include <vector>

#include "app/report/report.hpp"

namespace opbench {

// Prints a sweep as it goes: a line for each case and, on a terminal, a progress bar under them.
class Terminal {
 public:
  Terminal(std::string_view color, int descriptor);

  void say(const Cell& line);

  // `finished` of the `total` cases need no running.
  void start_table(std::size_t total, std::size_t finished, std::size_t id_width);
  void add_row(const Result& result);
  // How far a slow reference has got, or that it is no longer running.
  void show_reference(std::optional<double> share);

  // Failures again, with their commands; what the gate found; and the summary.
  void conclude(const Report& report);
  void show_case(const Report& report);

 private:
  void print(const std::string& text);
  [[nodiscard]] std::string progress_bar() const;

  Painter paint_;
  int descriptor_;
  bool interactive_;
  std::vector<std::size_t> widths_;
  std::set<std::string> cautions_shown_;
  std::size_t total_ = 0;
  std::size_t done_ = 0;
  std::size_t done_at_start_ = 0;
  std::optional<double> reference_share_;
  bool bar_shown_ = false;
  std::chrono::steady_clock::time_point start_;
};

}  // namespace opbench
