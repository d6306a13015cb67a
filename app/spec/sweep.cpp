#include "app/spec/sweep.hpp"

#include <algorithm>

#include "app/spec/keys.hpp"
#include "app/spec/text.hpp"
#include "reference/usage_error.hpp"

namespace opbench {
namespace {

using Texts = std::vector<std::string>;

void check_count(std::size_t cases, std::size_t most = kMaxCases) {
  if (cases > most) fail("the sweep has more than {} cases, which is the limit", most);
}

// FIRST..LAST, FIRST..LAST+STEP or FIRST..LAST*FACTOR
std::vector<std::int64_t> range_values(std::string_view range) {
  const std::size_t dots = range.find("..");
  const std::size_t sign = std::min(range.find_first_of("+*", dots), range.size());
  const std::int64_t first = parse_integer("the start of a range", range.substr(0, dots));
  const std::int64_t last =
      parse_integer("the end of a range", range.substr(dots + 2, sign - dots - 2));
  const bool multiplies = range.substr(sign).starts_with('*');
  const std::int64_t step =
      sign == range.size() ? 1 : parse_integer("a step", range.substr(sign + 1));
  if (first > last || step < (multiplies ? 2 : 1) || (multiplies && first < 1)) {
    fail("range {} does not rise; write it like 0..2, 8..64+8 or 32..4096*2", quote(range));
  }
  std::vector<std::int64_t> values;
  for (std::int64_t value = first; value <= last;) {
    values.push_back(value);
    check_count(values.size());
    if (multiplies ? __builtin_mul_overflow(value, step, &value)
                   : __builtin_add_overflow(value, step, &value)) {
      break;
    }
  }
  return values;
}

void unfold_ranges(const std::string& text, Texts& values, std::size_t depth = 0) {
  const std::size_t dots = text.find("..");
  if (dots == std::string::npos) {
    constexpr std::size_t kMostBytes = std::size_t{64} << 20;
    values.push_back(text);
    if (values.size() * text.size() > kMostBytes)
      fail("values such as {} would take over 64 MiB", quote(text));
    return check_count(values.size());
  }
  if (depth == kMaxRank) fail("{} has more than {} ranges", quote(text), kMaxRank);
  const std::size_t begin = dots == 0 ? 0 : text.find_last_not_of("-0123456789", dots - 1) + 1;
  const std::size_t end = std::min(text.find_first_not_of("-+*0123456789", dots + 2), text.size());
  for (const std::int64_t value : range_values(std::string_view(text).substr(begin, end - begin))) {
    unfold_ranges(text.substr(0, begin) + std::to_string(value) + text.substr(end), values,
                  depth + 1);
  }
}

// A key's values, of which a case takes one unless all apply.
struct Dimension {
  std::string key;
  Texts values;
  bool all_apply = false;

  [[nodiscard]] std::size_t size() const { return all_apply ? 1 : values.size(); }
};

Dimension unfold(const Key& key, const Texts& written) {
  constexpr std::size_t kLongestValue = 4096;
  Dimension dimension{key.name, {}, collects(key.form)};
  for (const std::string& text : written) {
    if (text.size() > kLongestValue) fail("{} is longer than {} bytes", key.name, kLongestValue);
    if (key.form == KeyForm::swept) {
      for (const std::string& item : split(text, ',')) unfold_ranges(item, dimension.values);
    } else if (key.form == KeyForm::shape) {
      unfold_ranges(text, dimension.values);
    } else {
      dimension.values.push_back(text);
    }
  }
  return dimension;
}

Dimension unfold_macro(const Key& key, const std::string& entry) {
  const std::size_t equals = entry.find('=');
  if (equals == std::string::npos) return {key.name, {entry}};
  Dimension dimension = unfold({key.name, KeyForm::swept}, {entry.substr(equals + 1)});
  for (std::string& value : dimension.values) value.insert(0, entry, 0, equals + 1);
  return dimension;
}

std::size_t count_cases(const std::vector<Dimension>& dimensions) {
  std::size_t count = 1;
  for (const Dimension& dimension : dimensions) count *= dimension.size();
  return count;
}

std::vector<Dimension> dimensions_of(const Spec& spec, const Sweep& sweep,
                                     const Choices& overrides) {
  std::vector<Dimension> dimensions;
  std::size_t cases = 1;
  const auto add = [&](Dimension dimension) {
    check_count(cases *= dimension.size());  // before the next range takes its memory
    dimensions.push_back(std::move(dimension));
  };
  for (const Key& key : case_keys()) {
    for (const Choices* layer : {&overrides, &sweep.own, &spec.defaults}) {
      const auto found = layer->find(key.name);
      if (found == layer->end()) continue;
      if (key.form == KeyForm::macros) {
        for (const std::string& entry : found->second) add(unfold_macro(key, entry));
      } else if (!found->second.empty()) {
        add(unfold(key, found->second));
      }
      break;
    }
  }
  return dimensions;
}

// The last key changes fastest.
Settings settings_at(const std::vector<Dimension>& dimensions, std::size_t index) {
  Settings settings;
  std::size_t period = count_cases(dimensions);
  for (const Dimension& dimension : dimensions) {
    period /= dimension.size();
    if (dimension.all_apply) {
      for (const std::string& value : dimension.values) settings.emplace_back(dimension.key, value);
    } else {
      settings.emplace_back(dimension.key, dimension.values[index / period % dimension.size()]);
    }
  }
  return settings;
}

// A default attribute is for the operators that have it.
void drop_foreign_defaults(Settings& settings, const Sweep& sweep, const Choices& overrides) {
  if (settings.empty() || settings.front().first != "op") return;
  const Operator& op = find_operator(settings.front().second);
  std::erase_if(settings, [&](const auto& setting) {
    const std::string& key = setting.first;
    return find_key(key).is_attribute && !sweep.own.contains(key) && !overrides.contains(key) &&
           std::ranges::count(op.attributes, key, &AttributeInfo::name) == 0;
  });
}

}  // namespace

std::vector<Case> expand(const Spec& spec, const Choices& overrides, std::size_t most) {
  const auto for_each_sweep = [&](const auto& visit) {
    for (const Sweep& sweep : spec.sweeps) {
      in_place(sweep.place, [&] { visit(sweep, dimensions_of(spec, sweep, overrides)); });
    }
  };
  std::size_t total = 0;
  for_each_sweep([&](const Sweep&, const auto& dimensions) {
    check_count(total += count_cases(dimensions), most);
  });

  std::vector<Case> cases;
  cases.reserve(total);
  for_each_sweep([&](const Sweep& sweep, const auto& dimensions) {
    for (std::size_t index = 0; index < count_cases(dimensions); ++index) {
      Settings settings = settings_at(dimensions, index);
      drop_foreign_defaults(settings, sweep, overrides);
      Case& test = cases.emplace_back(make_case(settings));
      // Otherwise our own kernel would pass, and the user would take that for theirs.
      if ((!test.call.empty() || !test.defines.empty()) &&
          std::ranges::all_of(test.kernel_names(), &std::string::empty, &KernelName::path)) {
        fail("--call and -D are for a file given to --kernel or --baseline");
      }
      // A call is no part of an id, so that tuning it keeps a gate's history. Several need names.
      const auto calls = std::ranges::find(dimensions, "call", &Dimension::key);
      if (calls != dimensions.end() && calls->size() > 1 && test.name.empty())
        test.name = valid_utf8(test.call);
    }
  });
  return cases;
}

}  // namespace opbench
