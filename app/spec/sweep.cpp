#include "app/spec/sweep.hpp"

#include <algorithm>

#include "app/spec/keys.hpp"
#include "app/spec/text.hpp"
#include "reference/usage_error.hpp"

namespace opbench {
namespace {

using Texts = std::vector<std::string>;

constexpr std::size_t kLongestValue = 4096;
constexpr std::size_t kMostValuesOfACase = 256;  // for one key
constexpr std::size_t kMostUnfoldedBytes = std::size_t{64} << 20;

void check_count(std::size_t cases) {
  if (cases > kMaxCases) fail("the sweep has more than {} cases, which is the limit", kMaxCases);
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

// A key's values, of which a case takes one unless all apply.
struct Dimension {
  std::string key;
  bool all_apply = false;
  std::string prefix;  // of each value: a macro's "NAME="
  Texts values;
  std::size_t bytes = 0;

  [[nodiscard]] std::size_t size() const { return all_apply ? 1 : values.size(); }

  void add(const std::string& value) {
    bytes += values.emplace_back(prefix + value).size();
    if (bytes > kMostUnfoldedBytes) fail("the values of {} would take over 64 MiB", key);
    check_count(values.size());
  }
};

void unfold_ranges(const std::string& text, Dimension& into, std::size_t depth = 0) {
  const std::size_t dots = text.find("..");
  if (dots == std::string::npos) return into.add(text);
  if (depth == kMaxRank) fail("{} has more than {} ranges", quote(text), kMaxRank);
  const std::size_t begin = dots == 0 ? 0 : text.find_last_not_of("-0123456789", dots - 1) + 1;
  const std::size_t end = std::min(text.find_first_not_of("-+*0123456789", dots + 2), text.size());
  for (const std::int64_t value : range_values(std::string_view(text).substr(begin, end - begin)))
    unfold_ranges(text.substr(0, begin) + std::to_string(value) + text.substr(end), into,
                  depth + 1);
}

Dimension unfold(const Key& key, const Texts& written) {
  Dimension dimension{key.name, collects(key.form)};
  for (const std::string& text : written) {
    if (text.size() > kLongestValue) fail("{} is longer than {} bytes", key.name, kLongestValue);
    if (key.form == KeyForm::macros) dimension.prefix = text.substr(0, text.find('=') + 1);
    if (key.form == KeyForm::swept || !dimension.prefix.empty()) {
      for (const std::string& item : split(text.substr(dimension.prefix.size()), ','))
        unfold_ranges(item, dimension);
    } else if (key.form == KeyForm::shape) {
      unfold_ranges(text, dimension);
    } else {
      dimension.add(text);
    }
  }
  return dimension;
}

// The cases of one sweep.
struct Grid {
  std::vector<Dimension> dimensions;
  std::size_t cases = 1;

  void add(const Key& key, const Texts& written) {
    // Before the next range takes its memory.
    check_count(cases *= dimensions.emplace_back(unfold(key, written)).size());
  }
};

Grid grid_of(const Spec& spec, const Sweep& sweep, const Choices& overrides) {
  Grid grid;
  for (const Key& key : case_keys()) {
    for (const Choices* layer : {&overrides, &sweep.own, &spec.defaults}) {
      const auto found = layer->find(key.name);
      if (found == layer->end()) continue;
      const Texts& written = found->second;
      if ((collects(key.form) || is_table(key.form)) && written.size() > kMostValuesOfACase)
        fail("{} has over {} entries", key.name, kMostValuesOfACase);
      if (key.form == KeyForm::macros) {
        for (const std::string& entry : written) grid.add(key, {entry});
      } else if (!written.empty()) {
        grid.add(key, written);
      }
      break;
    }
  }
  return grid;
}

// The last key changes fastest.
Settings settings_at(const Grid& grid, std::size_t index) {
  Settings settings;
  std::size_t period = grid.cases;
  for (const Dimension& dimension : grid.dimensions) {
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

template <class Visit>
void for_each_grid(const Spec& spec, const Choices& overrides, const Visit& visit) {
  for (const Sweep& sweep : spec.sweeps)
    in_place(sweep.place, [&] { visit(sweep, grid_of(spec, sweep, overrides)); });
}

}  // namespace

std::size_t count_cases(const Spec& spec, const Choices& overrides) {
  std::size_t total = 0;
  for_each_grid(spec, overrides,
                [&](const Sweep&, const Grid& grid) { check_count(total += grid.cases); });
  return total;
}

std::vector<Case> expand(const Spec& spec, const Choices& overrides) {
  std::vector<Case> cases;
  cases.reserve(count_cases(spec, overrides));
  for_each_grid(spec, overrides, [&](const Sweep& sweep, const Grid& grid) {
    for (std::size_t index = 0; index < grid.cases; ++index) {
      Settings settings = settings_at(grid, index);
      drop_foreign_defaults(settings, sweep, overrides);
      Case& test = cases.emplace_back(make_case(settings));
      // Otherwise our own kernel would pass, and the user would take that for theirs.
      if ((!test.call.empty() || !test.defines.empty()) &&
          std::ranges::all_of(test.kernel_names(), &std::string::empty, &KernelName::path)) {
        fail("--call and -D are for a file given to --kernel or --baseline");
      }
      // A call is no part of an id, so that tuning it keeps a gate's history. Several need names.
      const auto calls = std::ranges::find(grid.dimensions, "call", &Dimension::key);
      if (calls != grid.dimensions.end() && calls->size() > 1 && test.name.empty())
        test.name = valid_utf8(test.call);
    }
  });
  return cases;
}

}  // namespace opbench
