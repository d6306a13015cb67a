#include "app/system/json_file.hpp"

#include <algorithm>
#include <sstream>

#include "app/spec/text.hpp"
#include "reference/usage_error.hpp"

namespace opbench {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t kMaxNesting = 16;
constexpr std::size_t kMaxKeys = 256;

// A first pass that builds nothing, so a file past the limits costs no memory.
class Inspector final : public nlohmann::json_sax<Json> {
 public:
  Inspector(std::string_view text, const std::string& name)
      : text_(text), name_(name), stream_(std::string(text)) {}

  std::vector<int> run() && {
    Json::sax_parse(stream_, this, Json::input_format_t::json, true, true);
    return std::move(case_lines_);
  }

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_array(std::size_t /*size*/) override { return enter(); }
  bool end_array() override { return leave(); }
  bool end_object() override { return leave(); }

  bool string(string_t& value) override {
    if (value.find('\0') != std::string::npos) refuse("text may not hold a NUL character");
    return true;
  }

  bool start_object(std::size_t /*size*/) override {
    const bool in_bare_list = keys_.size() == 1 && keys_[0].empty();
    const bool in_cases = keys_.size() == 2 && !keys_[0].empty() &&
                          canonical_name(keys_[0].back()) == "cases" && keys_[1].empty();
    if (in_bare_list || in_cases) case_lines_.push_back(line());
    return enter();
  }

  bool key(string_t& key) override {
    std::vector<std::string>& seen = keys_.back();
    if (std::ranges::count(seen, key) > 0) refuse(fmt::format("key {} appears twice", quote(key)));
    if (seen.size() == kMaxKeys) refuse(fmt::format("an object has over {} keys", kMaxKeys));
    seen.push_back(key);
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    constexpr std::size_t kLongest = 200;
    std::string_view reason = error.what();  // "[code] parse error at line 1, column 2: reason"
    reason.remove_prefix(std::min(reason.find(": "), reason.find("] ", reason.find("range"))) + 2);
    refuse(fmt::format("not valid JSON: {}", reason.substr(0, kLongest)));
  }

 private:
  bool enter() {
    if (keys_.size() == kMaxNesting) refuse(fmt::format("nested over {} deep", kMaxNesting));
    keys_.emplace_back();
    return true;
  }

  bool leave() {
    keys_.pop_back();
    return true;
  }

  int line() {
    const std::size_t read = stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in);
    const std::size_t last = std::max(counted_ + 1, read) - 1;
    line_ += static_cast<int>(std::ranges::count(text_.substr(counted_, last - counted_), '\n'));
    counted_ = last;
    return line_;
  }

  [[noreturn]] void refuse(const std::string& reason) { fail("{}:{}: {}", name_, line(), reason); }

  std::string_view text_;
  const std::string& name_;
  std::istringstream stream_;
  std::vector<std::vector<std::string>> keys_;  // of each open object; none for a list
  std::vector<int> case_lines_;
  std::size_t counted_ = 0;
  int line_ = 1;
};

}  // namespace

std::string JsonFile::place_of_case(const std::string& name, const Json& entry,
                                    std::size_t index) const {
  if (!entry.is_object()) return fmt::format("{}: cases[{}]", name, index);
  return fmt::format("{}:{}: cases[{}]", name, case_lines.at(index), index);
}

JsonFile parse_json(std::string_view text, const std::string& name) {
  if (trim(text).empty()) fail("{} is empty", name);
  // The parser would take a NUL for the end of the file.
  if (text.find('\0') != std::string_view::npos)
    fail("{} is not UTF-8 text; save it as UTF-8", name);
  std::vector<int> case_lines = Inspector(text, name).run();
  return {Json::parse(text, nullptr, true, true), std::move(case_lines)};
}

}  // namespace opbench
