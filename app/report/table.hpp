#pragma once

// Aligned, coloured text for a terminal.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace opbench {

enum class Tone : std::uint8_t { plain, strong, faint, good, caution, bad };

struct Cell {
  std::string text;
  Tone tone = Tone::plain;
};

bool is_capable_terminal(int descriptor);

class Painter {
 public:
  // `when` is auto, always or never. Auto follows the terminal and NO_COLOR.
  Painter(std::string_view when, int descriptor);

  // Control characters in the text are shown as escapes, never obeyed.
  [[nodiscard]] std::string operator()(const Cell& cell) const;

 private:
  bool coloured_;
};

// `alignment` has an 'l' or an 'r' for each column.
std::string row_text(const std::vector<Cell>& row, const std::vector<std::size_t>& widths,
                     std::string_view alignment, const Painter& paint);
std::string table_text(const std::vector<std::vector<Cell>>& rows, std::string_view alignment,
                       const Painter& paint, std::string_view indent = "  ");

}  // namespace opbench
