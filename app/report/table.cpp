#include "app/report/table.hpp"

#include <fmt/color.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "app/spec/text.hpp"

namespace opbench {
namespace {

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::size_t characters(std::string_view text) {
  return std::ranges::count_if(printable(text), [](char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

bool is_capable_terminal(int descriptor) {
  return isatty(descriptor) != 0 && environment("TERM") != "dumb";
}

Painter::Painter(std::string_view when, int descriptor)
    : coloured_(when == "always" || (when == "auto" && is_capable_terminal(descriptor) &&
                                     environment("NO_COLOR").empty())) {}

std::string Painter::operator()(const Cell& cell) const {
  std::string text = printable(cell.text);
  if (!coloured_ || cell.tone == Tone::plain || text.empty()) return text;
  const std::array<fmt::text_style, 6> styles{
      fmt::text_style(),
      fmt::emphasis::bold,
      fmt::emphasis::faint,
      fmt::fg(fmt::terminal_color::green) | fmt::emphasis::bold,
      fmt::fg(fmt::terminal_color::yellow),
      fmt::fg(fmt::terminal_color::red) | fmt::emphasis::bold};
  return fmt::format(styles.at(static_cast<std::size_t>(cell.tone)), "{}", text);
}

std::string row_text(const std::vector<Cell>& row, const std::vector<std::size_t>& widths,
                     std::string_view alignment, const Painter& paint) {
  std::string line;
  for (std::size_t i = 0; i < row.size(); ++i) {
    if (widths[i] == 0) continue;
    const std::string padding(widths[i] - std::min(widths[i], characters(row[i].text)), ' ');
    line += alignment[i] == 'r' ? padding + paint(row[i]) : paint(row[i]) + padding;
    line += "  ";
  }
  return line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
}

std::string table_text(const std::vector<std::vector<Cell>>& rows, std::string_view alignment,
                       const Painter& paint, std::string_view indent) {
  std::vector<std::size_t> widths(alignment.size());
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], characters(row[i].text));
    }
  }
  std::string text;
  for (const auto& row : rows)
    text += std::string(indent) + row_text(row, widths, alignment, paint);
  return text;
}

}  // namespace opbench
