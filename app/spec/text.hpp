#pragma once

// Reading values as people type them. Each parser throws UsageError.

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kernels/dtype.hpp"
#include "kernels/shape.hpp"

namespace opbench {

inline constexpr std::size_t kMaxRank = 32;

std::string_view trim(std::string_view text);
// The trimmed pieces between separators, empty ones included.
std::vector<std::string> split(std::string_view text, char separator);
// Lower case, with '-' read as '_'.
std::string canonical_name(std::string_view text);
// With control characters written as \x0a.
std::string printable(std::string_view text);
// With bytes that are not UTF-8 replaced by U+FFFD.
std::string valid_utf8(const std::string& text);
std::string replace_each(std::string_view text,
                         std::initializer_list<std::pair<char, std::string_view>> replacements);
// Printable, in quotes and of bounded length, for messages.
std::string quote(std::string_view text);

// "1 case", "2 cases"
std::string counted(std::size_t count, std::string_view noun);

// "unknown dtype 'f33'; did you mean 'f32'?", or the whole list if nothing is close.
std::string unknown_name(std::string_view what, std::string_view given,
                         const std::vector<std::string>& known);
std::size_t parse_choice(std::string_view what, std::string_view text,
                         const std::vector<std::string>& choices);

std::int64_t parse_integer(std::string_view what, std::string_view text);
double parse_real(std::string_view what, std::string_view text);
bool parse_bool(std::string_view what, std::string_view text);
Dtype parse_dtype(std::string_view text);

Shape parse_shape(std::string_view text);
void check_shape_limits(const Shape& shape);
std::string shape_text(const Shape& shape);

}  // namespace opbench
