#include "app/spec/keys.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "app/data/fill.hpp"
#include "app/spec/text.hpp"
#include "kernels/implementation.hpp"
#include "reference/number_format.hpp"
#include "reference/usage_error.hpp"

namespace opbench {
namespace {

using Texts = std::vector<std::string>;
using Text = const std::string&;

constexpr std::int64_t kMaxMisalignment = 1024;
constexpr double kMaxTimeoutSeconds = 1e6;

template <class T>
auto unless_default(T Case::* member) {
  return [member](const Case& test) {
    return test.*member == Case().*member ? Texts{} : Texts{fmt::format("{}", test.*member)};
  };
}

template <class Map>
auto table_entries(Map Case::* member) {
  return [member](const Case& test) {
    Texts entries;
    for (const auto& [name, value] : test.*member) {
      entries.push_back(fmt::format("{}={}", name, value));
    }
    return entries;
  };
}

std::string tensor_named(const Case& test, std::string_view what, std::string_view name,
                         std::initializer_list<Role> roles) {
  Texts names;
  for (const TensorInfo& tensor : test.op->tensors) {
    if (std::ranges::count(roles, tensor.role) > 0) names.push_back(tensor.name);
  }
  return names[parse_choice(fmt::format("{} of {}", what, test.op->name), name, names)];
}

std::pair<std::string, std::string> split_entry(std::string_view key, Text entry,
                                                std::string_view example) {
  const std::size_t equals = entry.find('=');
  if (equals == std::string::npos) fail("{} {} must look like {}", key, quote(entry), example);
  return {entry.substr(0, equals), entry.substr(equals + 1)};
}

std::string provider_named(std::string_view what, Text name) {
  if (const KernelName file(name); !file.path.empty()) {
    if (!std::filesystem::is_regular_file(file.path))
      fail("there is no {} file {}", what, quote(file.path));
    return name;
  }
  if (name.find_first_of("./") != std::string::npos) {
    fail("{} {} is not a .cu, .mlu, .cpp, .so or .py file", what, quote(name));
  }
  std::set<std::string> known{"builtin", "cnnl",  "cublas",
                              "cudnn",   "torch", "torch-compile"};  // in any build
  for (const Provider& provider : registered<Provider>()) known.insert(provider.name);
  const Texts names(known.begin(), known.end());
  return names[parse_choice(what, name, names)];
}

void read_define(Case& test, Text text) {
  const std::size_t equals = text.find('=');
  const std::string name = text.substr(0, equals);
  if (identifiers_in(name) != std::set{name})
    fail("define {} must look like BLOCK=256", quote(text));
  if (!test.defines.emplace(name, equals == std::string::npos ? "1" : text.substr(equals + 1))
           .second) {
    fail("{} is defined twice; to sweep it, write {}=A,B", name, name);
  }
}

// A whole number from `least` to `most`.
auto read_count(const char* name, std::int64_t Case::* member, std::int64_t least,
                std::int64_t most) {
  return [=](Case& test, Text text) {
    test.*member = parse_integer(name, text);
    if (test.*member < least || test.*member > most) fail("{} must be {} to {}", name, least, most);
  };
}

Key text_key(const char* name, std::string Case::* member, const char* placeholder,
             const char* help, KeyForm form = KeyForm::text) {
  return {name,
          form,
          placeholder,
          help,
          false,
          [member](Case& test, Text text) { test.*member = text; },
          unless_default(member)};
}

void read_baseline(Case& test, Text text) {
  Texts& names = test.baselines ? *test.baselines : test.baselines.emplace();
  if (canonical_name(text) == "none") return;
  const std::string name = provider_named("baseline", text);
  if (std::ranges::count(names, name) == 0) names.push_back(name);
}

Texts write_baselines(const Case& test) {
  if (!test.baselines) return {};
  return {test.baselines->empty() ? "none" : fmt::format("{}", fmt::join(*test.baselines, ","))};
}

void read_input(Case& test, Text text) {
  const auto [name, path] = split_entry("input", text, test.op->tensors[0].name + "=FILE.npy");
  const std::string tensor =
      tensor_named(test, "input", name, {Role::input, Role::optional_input, Role::derived_input});
  if (!test.input_files.emplace(tensor, path).second) fail("input {} is given twice", tensor);
}

void read_misalignment(Case& test, Text text) {
  const auto [name, count] = split_entry("misalign", text, test.op->tensors[0].name + "=1");
  const std::int64_t elements = parse_integer("misalign", count);
  if (elements < 0 || elements > kMaxMisalignment) {
    fail("misalign must be 0 to {} elements, not {}", kMaxMisalignment, elements);
  }
  const std::string tensor = tensor_named(
      test, "tensor", name, {Role::input, Role::optional_input, Role::derived_input, Role::output});
  if (elements > 0) test.misalign[tensor] = elements;
}

void read_timeout(Case& test, Text text) {
  test.timeout_s = parse_real("timeout", text);
  if (test.timeout_s <= 0 || test.timeout_s > kMaxTimeoutSeconds) {
    fail("timeout must be above 0 and at most {} seconds, not {}", kMaxTimeoutSeconds, quote(text));
  }
}

double parse_non_negative(const std::string& name, Text text) {
  const double value = parse_real(name, text);
  if (value < 0) fail("{} must not be negative", name);
  return value;
}

Key tolerance_key(const std::string& name, double Tolerance::* part, const std::string& help) {
  return {name,
          KeyForm::swept,
          "X",
          help,
          false,
          [name, part](Case& test, Text text) {
            const double value = parse_non_negative(name, text);
            if (!test.tolerance) test.tolerance.emplace();
            *test.tolerance.*part = value;
          },
          [part](const Case& test) {
            return test.tolerance ? Texts{fmt::format("{}", *test.tolerance.*part)} : Texts{};
          }};
}

const Texts& backend_kinds() {
  static const Texts kinds{"auto", "cuda", "cpu", "mlu", "mlu-sim"};
  return kinds;
}

Texts case_dtypes() {
  std::set<Dtype> dtypes;
  for (const Operator& op : registered<Operator>())
    dtypes.insert(op.dtypes.begin(), op.dtypes.end());
  Texts names;
  for (const Dtype dtype : dtypes) names.emplace_back(format_of(dtype).name);
  return names;
}

std::vector<Key> problem_keys() {
  return {
      {"op", KeyForm::swept, "OP", "The operator", true,
       [](Case& c, Text t) { c.problem.op = find_operator(t).name; },
       [](const Case& c) { return Texts{c.problem.op}; }, operator_names()},
      {"shape", KeyForm::shape, "AxBxC", "Size of each dimension", true,
       [](Case& c, Text t) { c.problem.shape = parse_shape(t); },
       [](const Case& c) { return Texts{shape_text(c.problem.shape)}; }},
      {"dtype", KeyForm::swept, "TYPE",
       "f32 (default), f16 or bf16; integers where an operator has them", true,
       [](Case& c, Text t) { c.problem.dtype = parse_dtype(t); },
       [](const Case& c) { return Texts{std::string(format_of(c.problem.dtype).name)}; },
       case_dtypes()},
      {"backend", KeyForm::swept, "NAME",
       "auto (default), cuda, cuda:N, cuda:all, mlu, mlu-sim or cpu", true,
       [](Case& c, Text t) { c.backend = parse_backend(t); },
       [](const Case& c) { return Texts{c.backend.text()}; }, backend_kinds()},
  };
}

std::vector<Key> data_keys() {
  return {
      {"input", KeyForm::paths, "NAME=FILE", "Take an input from a .npy file", true, read_input,
       table_entries(&Case::input_files)},
      {"without", KeyForm::list, "A,B", "Leave optional inputs out", true,
       [](Case& c, Text t) {
         c.without.insert(tensor_named(c, "optional input", t, {Role::optional_input}));
       },
       [](const Case& c) { return Texts(c.without.begin(), c.without.end()); }},
      {"misalign", KeyForm::table, "NAME=N", "Start a tensor N elements past an aligned address",
       true, read_misalignment, table_entries(&Case::misalign)},
      {"fill", KeyForm::swept, "KIND",
       fmt::format("Generated values: {} (default the first)", fmt::join(fill_names(), ", ")), true,
       [](Case& c, Text t) { c.fill = fill_names()[parse_choice("fill", t, fill_names())]; },
       unless_default(&Case::fill), fill_names()},
      {"seed", KeyForm::swept, "N", "Seed of the generated values (default 0)", true,
       [](Case& c, Text t) { c.seed = parse_integer("seed", t); }, unless_default(&Case::seed)},
      {"save", KeyForm::path, "DIR", "Write every tensor, and the reference's outputs, as .npy",
       false,
       [](Case& c, Text t) {
         if (t.empty()) fail("save needs the name of a folder");
         c.save_folder = t;
       },
       unless_default(&Case::save_folder)},
  };
}

std::vector<Key> kernel_keys() {
  return {
      {"kernel", KeyForm::kernel, "FILE",
       "What to judge: a .cu, .mlu, .cpp, .so or .py file, or a name (default builtin)", true,
       [](Case& c, Text t) { c.kernel = provider_named("kernel", t); },
       unless_default(&Case::kernel)},
      text_key("call", &Case::call, "CODE", "The C++ statement that calls the file's kernel"),
      {"define", KeyForm::macros, "NAME=A,B", "A macro for the file; several values are swept",
       true, read_define, table_entries(&Case::defines)},
      text_key("compiler_flags", &Case::compiler_flags, "FLAGS",
               "More flags for the file's compiler"),
      {"workspace", KeyForm::swept, "BYTES", "Scratch memory for the call", false,
       read_count("workspace", &Case::workspace_bytes, 0, kMaxElements),
       unless_default(&Case::workspace_bytes)},
      {"baseline", KeyForm::kernels, "A,B",
       "cudnn or cublas (default on cuda), cnnl (default on mlu), eigen (default on cpu), builtin, "
       "torch, torch-compile, a file or none",
       false, read_baseline, write_baselines},
      text_key("baseline_call", &Case::baseline_call, "CODE",
               "For a baseline file (default: the same as call)"),
      text_key("python", &Case::python, "PROGRAM", "The Python that has PyTorch (default python3)",
               KeyForm::kernel),
  };
}

std::vector<Key> run_keys() {
  static const Texts cache_states{"cold", "hot"};
  return {
      tolerance_key("atol", &Tolerance::absolute, "Replace the derived bound by atol + rtol*|ref|"),
      tolerance_key("rtol", &Tolerance::relative, "See atol; whichever is not given is 0"),
      {"no_time", KeyForm::toggle, "", "Verify only", false,
       [](Case& c, Text t) { c.timed = !parse_bool("no_time", t); },
       [](const Case& c) { return c.timed ? Texts{} : Texts{"true"}; }},
      {"repeat", KeyForm::swept, "N", "Verify N runs, to show races (default 1)", false,
       read_count("repeat", &Case::repeats, 1, 1'000'000), unless_default(&Case::repeats)},
      {"exact_buffers", KeyForm::toggle, "",
       "Also run once with no guard bands, for compute-sanitizer", false,
       [](Case& c, Text t) { c.exact_buffers = parse_bool("exact_buffers", t); },
       [](const Case& c) { return c.exact_buffers ? Texts{"true"} : Texts{}; }},
      {"cache", KeyForm::swept, "STATE", "Time with a cold (default) or hot cache", true,
       [](Case& c, Text t) { c.hot_cache = parse_choice("cache state", t, cache_states) == 1; },
       [](const Case& c) { return c.hot_cache ? Texts{"hot"} : Texts{}; }, cache_states},
      {"timeout", KeyForm::swept, "SECONDS", "Limit for one case (default 300)", false,
       read_timeout, unless_default(&Case::timeout_s)},
      {"name", KeyForm::text, "TEXT", "A label for the case in ids and reports", true,
       [](Case& c, Text t) { c.name = valid_utf8(t); }, unless_default(&Case::name)},
  };
}

const AttributeInfo* attribute_of(const Case& test, const std::string& name) {
  const auto found = std::ranges::find(test.op->attributes, name, &AttributeInfo::name);
  return found == test.op->attributes.end() ? nullptr : &*found;
}

AttributeValue parse_attribute(const AttributeInfo& info, Text text) {
  const AttributeValue like = info.example();
  if (std::holds_alternative<bool>(like)) return parse_bool(info.name, text);
  if (std::holds_alternative<std::int64_t>(like)) return parse_integer(info.name, text);
  if (std::holds_alternative<double>(like))
    return info.may_be_negative ? parse_real(info.name, text) : parse_non_negative(info.name, text);
  return info.choices[parse_choice(info.name, text, info.choices)];
}

Key attribute_key(const AttributeInfo& first_use) {
  const std::string name = first_use.name;
  return {name, KeyForm::swept, "VALUE", first_use.help, true,
          [name](Case& test, Text text) {
            const AttributeInfo* info = attribute_of(test, name);
            if (info == nullptr) fail("{} has no attribute '{}'", test.op->name, name);
            test.problem.attributes[name] = parse_attribute(*info, text);
          },
          // Defaults are left out, so that ids survive an operator gaining an attribute.
          [name](const Case& test) {
            const AttributeInfo* info = attribute_of(test, name);
            if (info == nullptr ||
                test.problem.attributes.at(name) == info->default_for(test.problem)) {
              return Texts{};
            }
            return Texts{attribute_text(test.problem.attributes.at(name))};
          },
          first_use.choices, true};
}

std::vector<Key> make_keys() {
  std::vector<Key> keys = problem_keys();
  std::map<std::string, const AttributeInfo*> attributes;
  for (const std::string& name : operator_names()) {
    for (const AttributeInfo& info : find_operator(name).attributes) {
      attributes.emplace(info.name, &info);
    }
  }
  for (const auto& [name, info] : attributes) keys.push_back(attribute_key(*info));
  for (const auto& more : {data_keys(), kernel_keys(), run_keys()})
    keys.insert(keys.end(), more.begin(), more.end());
  return keys;
}

}  // namespace

const std::vector<Key>& case_keys() {
  static const std::vector<Key> keys = make_keys();
  return keys;
}

const Key& find_key(std::string_view name) {
  const std::string wanted = canonical_name(name) == "device" ? "backend" : canonical_name(name);
  const auto found = std::ranges::find(case_keys(), wanted, &Key::name);
  if (found != case_keys().end()) return *found;
  Texts names;
  for (const Key& key : case_keys()) names.push_back(key.name);
  throw UsageError(unknown_name("key", name, names));
}

std::vector<std::string> operator_names() {
  Texts names;
  for (const Operator& op : registered<Operator>()) names.push_back(op.name);
  std::ranges::sort(names);
  return names;
}

const Operator& find_operator(std::string_view name) {
  const auto found =
      std::ranges::find(registered<Operator>(), canonical_name(name), &Operator::name);
  if (found != registered<Operator>().end()) return *found;
  throw UsageError(unknown_name("operator", name, operator_names()));
}

BackendName parse_backend(std::string_view text) {
  const std::size_t colon = text.find(':');
  BackendName name{backend_kinds()[parse_choice("backend", text.substr(0, colon), backend_kinds())],
                   {}};
  if (colon == std::string_view::npos) return name;
  if (name.kind == "auto" || name.kind == "cpu") fail("backend {} takes no device", name.kind);
  name.device = canonical_name(text.substr(colon + 1));
  if (name.device == "all") return name;
  const std::int64_t index = parse_integer("the device number", text.substr(colon + 1));
  if (index < 0) fail("the device number in {} is negative", quote(text));
  name.device = std::to_string(index);
  return name;
}

std::string attribute_text(const AttributeValue& value) {
  return std::visit([](const auto& held) { return fmt::format("{}", held); }, value);
}

std::string flag_of(std::string_view key) {
  std::string flag = "--" + std::string(key);
  std::ranges::replace(flag, '_', '-');
  return flag;
}

}  // namespace opbench
