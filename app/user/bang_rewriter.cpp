#include "app/user/bang_rewriter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <vector>

#include "reference/usage_error.hpp"

namespace opbench {
namespace {

bool is_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

// The end of the word, literal, line marker or single character that starts here.
std::size_t token_end(std::string_view text, std::size_t at) {
  const char first = text[at];
  std::size_t end = at + 1;
  if (first == '#') return std::min(text.find('\n', at), text.size());
  if (first == '"' || first == '\'') {
    while (end < text.size() && text[end] != first && text[end] != '\n')
      end += text[end] == '\\' ? 2 : 1;
    return std::min(end + 1, text.size());
  }
  const bool is_number = std::isdigit(static_cast<unsigned char>(first)) != 0;
  while (is_word(first) && end < text.size() &&
         (is_word(text[end]) || (is_number && text[end] == '\'')))
    ++end;
  return end;
}

class Rewriter {
 public:
  explicit Rewriter(std::string_view text) : text_(text) {
    for (std::size_t at = 0; at < text.size(); at = token_end(text, at)) {
      if (std::isspace(static_cast<unsigned char>(text[at])) == 0 && text[at] != '#')
        tokens_.push_back(text.substr(at, token_end(text, at) - at));
    }
  }

  std::string rewritten() && {
    for (std::size_t i = 1; i < tokens_.size(); ++i) {
      if (tokens_[i] == "__nram__") rewrite_array(i, "nram", "thread_local");
      if (tokens_[i] == "__mlu_shared__") rewrite_array(i, "sram", "static");
      if (tokens_[i] == "__wram__" || tokens_[i] == "__ldram__")
        fail("the simulator has no {}", tokens_[i]);
      if (starts(i, "<<<") && tokens_[i - 1] != "operator") rewrite_launch(i);
    }
    std::string result;
    size_t done = 0;
    for (const auto& [token, replacement] : replacements_) {
      const auto start = static_cast<size_t>(tokens_[token].data() - text_.data());
      result.append(text_, done, start - done).append(replacement);
      done = start + tokens_[token].size();
    }
    return result.append(text_, done);
  }

 private:
  [[nodiscard]] bool starts(std::size_t token, std::string_view with) const {
    return text_.substr(tokens_[token].data() - text_.data()).starts_with(with);
  }

  // The next token, outside any brackets, that starts so.
  [[nodiscard]] std::size_t find(std::size_t from,
                                 std::initializer_list<std::string_view> wanted) const {
    for (int depth = 0; from < tokens_.size(); ++from) {
      if (depth == 0 &&
          std::ranges::any_of(wanted, [&](std::string_view with) { return starts(from, with); }))
        return from;
      if (tokens_[from].find_first_of("([{") == 0) ++depth;
      if (tokens_[from].find_first_of(")]}") == 0) --depth;
    }
    fail("a launch or an on-chip array lacks its '{}'", *wanted.begin());
  }

  // Each replacement starts as the token itself.
  std::string& replacement(std::size_t token) {
    return replacements_.try_emplace(token, tokens_[token]).first->second;
  }

  void rewrite_array(std::size_t qualifier, const char* space, const char* storage) {
    const std::size_t end = find(qualifier, {";"});
    const bool is_static = tokens_[qualifier - 1] == "static" || tokens_[qualifier + 1] == "static";
    replacement(qualifier) =
        fmt::format("__attribute__((aligned(64))) {}", is_static && *storage == 's' ? "" : storage);
    for (std::size_t first = qualifier + 1; first < end;) {
      const std::size_t next = find(first, {",", ";"});
      const std::size_t value = find(first, {"=", ",", ";"});
      const std::string_view name = tokens_[find(first, {"[", "=", ",", ";"}) - 1];
      replacement(end) += fmt::format(
          " const opbench_sim::Array opbench_array_{0}(&__dso_handle, opbench_sim::Space::{1}, "
          "\"{0}\", sizeof({0}), []() -> void* {{ return (void*)&{0}; }});",
          name, space);
      if (value != next)
        fail("the simulator takes no initial value for {}; fill it in the kernel", name);
      first = next + 1;
    }
  }

  // The first token of a name such as a::b<c<d>> that ends before this one.
  [[nodiscard]] std::size_t name_before(std::size_t end) const {
    std::size_t first = end - 1;
    for (int depth = 0; first > 0 && (depth > 0 || tokens_[first] == ">"); --first) {
      if (tokens_[first] == ">") ++depth;
      if (tokens_[first] == "<") --depth;
    }
    if (first < 3 || !starts(first - 2, "::")) return first;
    return is_word(tokens_[first - 3].front()) ? name_before(first - 2) : first - 2;
  }

  // From name<<<setup>>>(arguments) to launch(setup, [&] { name(arguments); }).
  void rewrite_launch(std::size_t open) {
    const std::size_t close = find(open + 3, {">>>"});
    const std::size_t first = name_before(open);
    std::string name;
    for (std::size_t i = first; i < open + 3; ++i) {
      if (i < open)
        name +=
            fmt::format("{}{}", i > first && is_word(tokens_[i].front()) ? " " : "", tokens_[i]);
      replacement(i).clear();
    }
    replacement(first) = "opbench_sim::launch(&__dso_handle, ";
    replacement(close) = ", [&] { " + name;
    replacement(close + 1).clear();
    replacement(close + 2).clear();
    replacement(find(close + 4, {")"})) += "; })";
  }

  std::string_view text_;
  std::vector<std::string_view> tokens_;
  std::map<std::size_t, std::string> replacements_;
};

}  // namespace

std::string rewrite_bang(std::string_view preprocessed) {
  return Rewriter(preprocessed).rewritten();
}

}  // namespace opbench
