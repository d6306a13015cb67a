#include "tests/fuzz/readers.hpp"

#include <sys/mman.h>

#include <stdexcept>

#include "app/cli/outputs.hpp"
#include "app/data/npy.hpp"
#include "app/result/json.hpp"
#include "app/result/merge.hpp"
#include "app/spec/selection.hpp"
#include "app/spec/spec_file.hpp"
#include "app/spec/text.hpp"
#include "app/system/descriptor.hpp"
#include "reference/usage_error.hpp"

namespace opbench::test {
namespace {

void use_shape(std::string_view text) {
  const Shape shape = parse_shape(text);
  if (parse_shape(shape_text(shape)) != shape) throw std::logic_error("a shape does not read back");
}

void use_spec(const std::string& path) {
  constexpr std::size_t kFewCases = 200;
  const Spec spec = read_spec(path);
  if (count_cases(spec, {}) > kFewCases) fail("making so many cases would slow the search");
  std::vector<Case> cases = expand(spec, {});
  remove_repeats(cases);
  for (const Case& test : cases) {
    for (const TensorType& type : test.op->tensor_types(test.problem)) {
      if (type.elements() < 0) throw std::logic_error("a tensor's size has overflowed");
    }
  }
}

void use_result(const std::string& path) {
  Report report{read_run(path), {}};
  const auto write_all = [&] {
    for (const OutputFormat& format : output_formats()) format.render(report);
  };
  report.comparison = compare_with_baselines(report.run, kDefaultThreshold);
  write_all();
  try {
    report.comparison = compare_runs(report.run, path, report.run, kDefaultThreshold);
    write_all();
    merge_files({path});
  } catch (const UsageError&) {
    return;  // a sound file may still have nothing to compare
  }
}

void use_npy(const std::string& path) {
  const NpyHeader header = read_npy_header(path);
  for (const Dtype dtype : {header.natural_dtype(), Dtype::bf16})
    read_npy(path, HostTensor(TensorType{header.shape, dtype}));
}

}  // namespace

bool read_as(std::string_view reader, std::string_view bytes) try {
  if (reader == "shape") {
    use_shape(bytes);
    return true;
  }
  const Descriptor file(checked(memfd_create("input", 0), "making a file"));
  checked(static_cast<int>(write(file.get(), bytes.data(), bytes.size())), "writing the input");
  const std::map<std::string_view, void (*)(const std::string&)> users{
      {"spec", use_spec}, {"result", use_result}, {"npy", use_npy}};
  users.at(reader)(fmt::format("/proc/self/fd/{}", file.get()));
  return true;
} catch (const UsageError&) {
  return false;
}

}  // namespace opbench::test
