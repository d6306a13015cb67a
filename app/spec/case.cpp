#include "app/spec/case.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "app/data/npy.hpp"
#include "app/data/save.hpp"
#include "app/spec/keys.hpp"
#include "app/spec/text.hpp"
#include "app/system/files.hpp"
#include "reference/number_format.hpp"
#include "reference/usage_error.hpp"

namespace opbench {
namespace {

void read_values(const Key& key, const std::string& text, Case& test) {
  if (!collects(key.form) || key.form == KeyForm::paths) return key.read(test, text);
  for (const std::string& item : split(text, ',')) key.read(test, item);
}

// The first tensor has the case's shape and dtype, so its file can supply them.
void take_type_from_file(Case& test, bool dtype_given) {
  const auto file = test.input_files.find(test.op->tensors.front().name);
  if (file == test.input_files.end()) return;
  const NpyHeader header = read_npy_header(file->second);
  if (test.problem.shape.empty()) test.problem.shape = header.shape;
  if (!dtype_given && std::ranges::count(test.op->dtypes, header.natural_dtype()) > 0)
    test.problem.dtype = header.natural_dtype();
}

void take_attributes_from_files(Case& test) {
  if (!test.op->attributes_of_file) return;
  for (const auto& [tensor, path] : test.input_files) {
    const NpyHeader header = read_npy_header(path);
    const bool is_whole = header.type.find_first_of("biu") == 0;
    test.problem.attributes.merge(
        test.op->attributes_of_file(tensor, {header.shape, is_whole ? Dtype::i32 : Dtype::f32}));
  }
}

void settle_attributes(Case& test) {
  take_attributes_from_files(test);
  for (const AttributeInfo& info : test.op->attributes) {
    test.problem.attributes.emplace(info.name, info.default_for(test.problem));
  }
  const auto found = test.problem.attributes.find("axis");
  if (found == test.problem.attributes.end()) return;
  auto& axis = std::get<std::int64_t>(found->second);
  const auto rank = std::ssize(test.problem.shape);
  if (axis < -rank || axis >= rank) {
    fail("axis {} is out of range for shape {}; use {} to {}", axis, shape_text(test.problem.shape),
         -rank, rank - 1);
  }
  if (axis < 0) axis += rank;
}

void check_input_files(const Case& test, const std::vector<TensorType>& types) {
  for (std::size_t i = 0; i < types.size(); ++i) {
    const auto file = test.input_files.find(test.op->tensors[i].name);
    if (file == test.input_files.end()) continue;
    const auto& [name, path] = *file;
    if (test.without.contains(name)) fail("{} is both given as an input and left out", name);
    if (test.problem.absent.contains(name))
      fail("{} is given as an input, but with these attributes {} has none", name, test.op->name);
    check_npy_fits(path, read_npy_header(path), types[i]);
    for (const auto& saved : saved_files(test)) {
      if (same_file(path, saved)) fail("saving would overwrite the input {}", quote(path));
    }
  }
}

void check_call(const Case& test, const KernelName& file, const std::string& call) {
  if (call.empty()) {
    fail("{} needs --call, such as --call 'my_{}(x, y, rows, cols)'; see 'opbench list {}'",
         quote(file.path), test.op->name, test.op->name);
  }
  const std::set<std::string> used = identifiers_in(call);
  for (const SizeInfo& size : test.op->sizes) {
    if (!used.contains(size.name) || size.value(test.problem)) continue;
    fail("the call uses '{}', which is {}; this case's axis is not", size.name, size.help);
  }
  if (used.contains("workspace") && test.workspace_bytes == 0)
    fail("the call uses 'workspace'; give its size with --workspace");
}

void settle_kernels(Case& test) {
  const std::vector<KernelName> names = test.kernel_names();
  for (const KernelName& name : names) {
    if (name.needs_call()) check_call(test, name, test.call_for(&name != names.data()));
  }
  // A source file says where it runs.
  for (const KernelName& name : names) {
    if (test.backend.kind != "auto") break;
    if (name.kind == KernelKind::cuda_source) test.backend.kind = "cuda";
    if (name.kind == KernelKind::bang_source) test.backend.kind = "mlu";
    if (name.kind == KernelKind::cpp_source) test.backend.kind = "cpu";
  }
}

std::string shell_word(const std::string& text) {
  const bool plain = !text.empty() && std::ranges::all_of(text, [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           std::string_view("_-+.,/:=").find(c) != std::string_view::npos;
  });
  if (plain && !text.starts_with('=')) return text;
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return word + "'";
}

}  // namespace

Case make_case(const Settings& settings) {
  Case test;
  const auto operator_given = std::ranges::find(settings, "op", &Settings::value_type::first);
  if (operator_given == settings.end()) {
    fail("no operator given; choose from {}", fmt::join(operator_names(), ", "));
  }
  test.op = &find_operator(operator_given->second);  // the other keys depend on it
  test.problem.dtype = test.op->dtypes.front();
  for (const auto& [name, text] : settings) read_values(find_key(name), text, test);
  take_type_from_file(test,
                      std::ranges::count(settings, "dtype", &Settings::value_type::first) > 0);
  if (test.problem.shape.empty()) {
    fail("{} needs a shape, such as --shape 700x1200x24", test.op->name);
  }
  if (std::ranges::count(test.op->dtypes, test.problem.dtype) == 0) {
    fail("{} does not take {}; see 'opbench list {}'", test.op->name,
         format_of(test.problem.dtype).name, test.op->name);
  }
  settle_attributes(test);
  test.problem.absent = test.without;
  test.problem.absent.merge(test.op->omitted(test.problem));
  settle_kernels(test);
  check_input_files(test, test.op->tensor_types(test.problem));
  return test;
}

Settings settings_of(const Case& test) {
  Settings settings;
  for (const Key& key : case_keys()) {
    for (std::string& text : key.write(test)) settings.emplace_back(key.name, std::move(text));
  }
  return settings;
}

std::string case_id(const Case& test) {
  // Neither the device's number nor where the checkout lies changes what is measured.
  Case portable = test;
  portable.backend.device.clear();
  portable.kernel = valid_utf8(std::filesystem::path(test.kernel).filename().string());
  for (auto& [name, path] : portable.input_files)
    path = valid_utf8(std::filesystem::path(path).filename().string());

  constexpr std::size_t kUnlabelled = 4;  // op, shape, dtype and backend
  std::vector<std::string> parts;
  for (const auto& [name, text] : settings_of(portable)) {
    if (!find_key(name).identifies) continue;
    parts.push_back(parts.size() < kUnlabelled ? text : fmt::format("{}={}", name, text));
  }
  return fmt::format("{}", fmt::join(parts, "/"));
}

std::vector<std::string> arguments_of(const Case& test) {
  std::vector<std::string> words;
  for (const auto& [name, text] : settings_of(test)) {
    if (name != "op") words.push_back(flag_of(name));
    if (find_key(name).form == KeyForm::toggle) continue;
    if (text.starts_with('-')) {
      words.back() += "=" + text;  // apart, it would be taken for a flag
    } else {
      words.push_back(text);
    }
  }
  return words;
}

std::string command_line(const Case& test) {
  std::string line = "opbench";
  for (const std::string& word : arguments_of(test)) line += " " + shell_word(word);
  return line;
}

std::vector<KernelName> Case::kernel_names() const {
  std::vector<KernelName> names{KernelName(kernel)};
  for (const std::string& baseline : baselines.value_or(std::vector<std::string>()))
    names.emplace_back(baseline);
  return names;
}

bool Case::works_in_place() const {
  return std::ranges::any_of(
      op->tensors, [&](const TensorInfo& t) { return !t.overwrites.empty() && !leaves_out(t); });
}

bool Case::needs_python() const {
  return std::ranges::any_of(kernel_names(), &KernelName::needs_python);
}

std::vector<std::string> Case::files_read() const {
  std::vector<std::string> paths;
  for (const auto& [tensor, path] : input_files) paths.push_back(path);
  for (const KernelName& file : kernel_names()) {
    if (!file.path.empty()) paths.push_back(file.path);
  }
  return paths;
}

}  // namespace opbench
