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
constexpr std::size_t kMaxEntries = 1'000'000;  // of a list that is kept

// The library's own builder can neither refuse a repeated key nor say where a value began.
class Builder final : public nlohmann::json_sax<Json> {
 public:
  Builder(std::string text, const std::string& name, const CaseTaker& take_case)
      : name_(name), take_case_(take_case), stream_(std::move(text)) {}

  JsonFile run() && {
    Json::sax_parse(stream_, this, Json::input_format_t::json, true, true);
    return std::move(file_);
  }

  bool null() override { return put(nullptr); }
  bool boolean(bool value) override { return put(value); }
  bool number_integer(number_integer_t value) override { return put(value); }
  bool number_unsigned(number_unsigned_t value) override { return put(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return put(value); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_array(std::size_t /*size*/) override { return enter(Json::array()); }

  bool string(string_t& value) override {
    if (value.find('\0') != std::string::npos) refuse("text may not hold a NUL character");
    return put(value);
  }

  bool start_object(std::size_t /*size*/) override {
    if (is_in_cases()) file_.case_lines.push_back(line());
    return enter(Json::object());
  }

  bool key(string_t& key) override {
    auto& members = open_.back()->get_ref<Json::object_t&>();
    // A file's sections may be capitalised in any way.
    const bool is_section = open_.size() == 1;
    if (is_section) section_ = canonical_name(key);
    if (std::ranges::any_of(members, [&](const auto& member) {
          return is_section ? canonical_name(member.first) == section_ : member.first == key;
        }))
      refuse(fmt::format("key {} appears twice", quote(key)));
    if (members.size() == kMaxKeys) refuse(fmt::format("an object has over {} keys", kMaxKeys));
    if (members.size() == members.capacity()) grow(members);
    members.emplace_back(key, nullptr);
    return true;
  }

  bool end_array() override {
    open_.pop_back();
    return true;
  }

  bool end_object() override {
    open_.pop_back();
    if (take_case_ && is_in_cases() && open_.back()->size() == 1) {
      const Json& entry = open_.back()->back();
      take_case_(entry, file_.place_of_case(name_, entry, file_.case_lines.size() - 1));
      open_.back()->clear();
    }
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
  // Its keys are constant, so the vector's own growth would copy every value.
  static void grow(Json::object_t& members) {
    Json::object_t larger;
    larger.reserve(std::max<std::size_t>(4, 3 * members.size()));
    for (auto& [key, value] : members) larger.emplace_back(key, std::move(value));
    members.swap(larger);
  }

  [[nodiscard]] bool is_in_cases() const {
    return !open_.empty() && open_.back()->is_array() &&
           (open_.size() == 1 || (open_.size() == 2 && section_ == "cases"));
  }

  Json& next_place() {
    if (open_.empty()) return file_.root;
    Json& container = *open_.back();
    if (!container.is_array()) return container.back();
    if (container.size() == kMaxEntries)
      refuse(fmt::format("a list has over {} entries", kMaxEntries));
    return container.emplace_back();
  }

  bool put(Json value) {
    next_place() = std::move(value);
    return true;
  }

  bool enter(Json container) {
    if (open_.size() == kMaxNesting) refuse(fmt::format("nested over {} deep", kMaxNesting));
    open_.push_back(&(next_place() = std::move(container)));
    return true;
  }

  int line() {
    const std::size_t read = stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in);
    const std::size_t last = std::max(counted_ + 1, read) - 1;
    line_ += static_cast<int>(
        std::ranges::count(stream_.view().substr(counted_, last - counted_), '\n'));
    counted_ = last;
    return line_;
  }

  [[noreturn]] void refuse(const std::string& reason) { fail("{}:{}: {}", name_, line(), reason); }

  const std::string& name_;
  const CaseTaker& take_case_;
  std::istringstream stream_;
  JsonFile file_;
  std::vector<Json*> open_;
  std::string section_;  // the latest key at the top
  std::size_t counted_ = 0;
  int line_ = 1;
};

}  // namespace

std::string JsonFile::place_of_case(const std::string& name, const Json& entry,
                                    std::size_t index) const {
  if (!entry.is_object()) return fmt::format("{}: cases[{}]", name, index);
  return fmt::format("{}:{}: cases[{}]", name, case_lines.at(index), index);
}

JsonFile parse_json(std::string text, const std::string& name, const CaseTaker& take_case) {
  if (trim(text).empty()) fail("{} is empty", name);
  // The parser would take a NUL for the end of the file.
  if (text.find('\0') != std::string::npos) fail("{} is not UTF-8 text; save it as UTF-8", name);
  return Builder(std::move(text), name, take_case).run();
}

}  // namespace opbench
