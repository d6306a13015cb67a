#include <fmt/ranges.h>

#include <cstdlib>
#include <filesystem>
#include <variant>

#include "app/spec/text.hpp"
#include "app/system/host.hpp"
#include "app/system/process.hpp"
#include "app/system/shared_library.hpp"
#include "app/user/bang_rewriter.hpp"
#include "app/user/compiler.hpp"
#include "app/user/implementations.hpp"
#include "app/user/shim.hpp"
#include "embedded_text.hpp"
#include "reference/usage_error.hpp"

namespace opbench {
namespace {

namespace fs = std::filesystem;

Compilation compilation_for(const Case& test, const ShimRequest& request,
                            const DeviceInfo& device) {
  const char* chosen = std::getenv("CXX");
  Compilation job{.source = shim_source(test, request), .extension = request.cuda ? ".cu" : ".cpp"};
  // Hidden symbols and dropped sections let the file's main() use libraries that we do not link.
  const std::vector<std::string> host_flags{"-fPIC", "-fopenmp", "-fvisibility=hidden",
                                            "-ffunction-sections", "-fdata-sections"};
  if (request.bang && device.backend.kind == "mlu") {
    const char* given = std::getenv("NEUWARE_HOME");
    const std::string home = given == nullptr ? "/usr/local/neuware" : given;
    job.extension = ".mlu";
    job.command = {find_program(home + "/bin/cncc"), "--bang-mlu-arch=" + device.architecture,
                   "--neuware-path=" + home, "-I" + home + "/include", "-fPIC"};
  } else if (request.cuda) {
    job.command = {find_cuda_tool("nvcc"),
                   "-lineinfo",
                   "--expt-relaxed-constexpr",
                   "--extended-lambda",
                   fmt::format("-gencode=arch=compute_{0},code=sm_{0}", device.architecture),
                   fmt::format("-Xcompiler={}", fmt::join(host_flags, ",")),
                   "-Xlinker=--gc-sections"};
  } else {
    job.command = {find_program(chosen == nullptr ? "c++" : chosen), "-march=native",
                   "-Wl,--gc-sections"};
    job.command.insert(job.command.end(), host_flags.begin(), host_flags.end());
    job.machine = processor_name();
  }
  if (request.bang && device.backend.kind == "mlu-sim") {
    job.command.insert(job.command.end(), {"-fno-strict-aliasing"});
    job.headers = {{"bang.h", std::string(kBangHeader)},
                   {"bang_core.h", std::string(kBangCoreHeader)},
                   {"cnrt.h", std::string(kCnrtHeader)},
                   {"mlu.h", "#include <bang.h>\n"}};
    job.rewrite = rewrite_bang;
  }
  job.command.insert(job.command.end(),
                     {request.bang ? "-std=c++17" : "-std=c++20", "-O3", "-shared"});
  for (const auto& [name, value] : test.defines)
    job.command.push_back(fmt::format("-D{}={}", name, value));
  job.trailing_flags = split(test.compiler_flags, ' ');
  std::erase(job.trailing_flags, "");
  return job;
}

// Compiled and loaded once in a process, and so is a failure.
ShimFunction* load_shim(const Compilation& job) {
  static std::map<std::string, std::variant<ShimFunction*, std::string>> known;
  const auto [entry, is_new] =
      known.try_emplace(fmt::format("{}{}{}", job.command, job.trailing_flags, job.source));
  if (is_new) {
    try {
      entry->second =
          SharedLibrary(compile_library(job).c_str(), RTLD_NOW).find<ShimFunction>(kShimSymbol);
    } catch (const std::runtime_error& error) {
      entry->second = error.what();
    }
  }
  if (const auto* reason = std::get_if<std::string>(&entry->second)) throw UsageError(*reason);
  return std::get<ShimFunction*>(entry->second);
}

class CompiledKernel final : public Implementation {
 public:
  CompiledKernel(const Case& test, const KernelName& file, const std::string& call,
                 const DeviceInfo& device)
      : problem_(test.problem),
        used_(identifiers_in(call)),
        workspace_bytes_(test.workspace_bytes) {
    const Operator& op = *test.op;
    pointers_.resize(op.tensors.size() + 2);
    for (void*& pointer : pointers_) scope_values_.push_back(static_cast<const void*>(&pointer));
    for (const SizeInfo& size : call_sizes(op)) keep(size.value(problem_).value_or(0));
    for (const AttributeInfo& attribute : op.attributes) {
      std::visit([this](const auto& value) { keep(value); },
                 problem_.attributes.at(attribute.name));
    }
    const std::vector<ScopeEntry> scope = call_scope(op);
    for (std::size_t i = 0; i < scope.size(); ++i) {
      if (used_.contains(scope[i].name)) values_.push_back(scope_values_[i]);
    }

    const std::string path = fs::absolute(file.path);
    ShimRequest request{.call = call};
    if (file.kind == KernelKind::library) {
      find_functions(path, request);
    } else {
      request.include = path;
      request.cuda = device.backend.kind == "cuda";
      request.bang = device.backend.kind.starts_with("mlu");
    }
    shim_ = load_shim(compilation_for(test, request, device));
  }

  [[nodiscard]] std::size_t workspace_bytes() const override { return workspace_bytes_; }
  [[nodiscard]] bool uses_given_stream() const override { return used_.contains("stream"); }
  [[nodiscard]] bool computes(const std::string& output) const override {
    return used_.contains(output);
  }

  void launch(const Buffers& buffers) override {
    const auto end = std::ranges::copy(buffers.tensors, pointers_.begin()).out;
    end[0] = buffers.workspace;
    end[1] = buffers.stream;
    if (const char* error = shim_(values_.data()))
      fail<std::runtime_error>("a launch failed: {}", error);
  }

 private:
  template <class T>
  void keep(const T& value) {
    if constexpr (std::is_same_v<T, double>) {
      keep(static_cast<float>(value));
    } else if constexpr (std::is_same_v<T, std::string>) {
      keep(value.c_str());
    } else {
      scope_values_.push_back(kept_.emplace_back(std::make_shared<T>(value)).get());
    }
  }

  void find_functions(const std::string& path, ShimRequest& request) try {
    const SharedLibrary library(path.c_str(), RTLD_NOW);
    for (const std::string& name : used_) {
      if (const void* function = library.own_function(name.c_str())) {
        request.library_functions.push_back(name);
        values_.push_back(function);
      }
    }
    if (request.library_functions.empty())
      fail("it has no extern \"C\" function that --call names");
  } catch (const std::runtime_error& error) {
    throw UsageError(error.what());
  }

  Problem problem_;
  std::set<std::string> used_;
  std::size_t workspace_bytes_;
  std::vector<void*> pointers_;  // the tensors, the workspace and the stream
  std::vector<std::shared_ptr<void>> kept_;
  std::vector<const void*> scope_values_;
  std::vector<const void*> values_;
  ShimFunction* shim_ = nullptr;
};

}  // namespace

std::unique_ptr<Implementation> compiled_kernel(const Case& test, const KernelName& file,
                                                const std::string& call, const DeviceInfo& device) {
  if (file.kind == KernelKind::cuda_source && device.backend.kind != "cuda") {
    fail("{} is CUDA, and the backend is {}", quote(file.path), device.backend.kind);
  }
  if (file.kind == KernelKind::bang_source && !device.backend.kind.starts_with("mlu"))
    fail("{} is BANG C, and the backend is {}", quote(file.path), device.backend.kind);
  if (file.kind == KernelKind::library && device.backend.kind == "mlu-sim")
    fail("the simulator needs a kernel's source, and {} is a library", quote(file.path));
  std::unique_ptr<Implementation> kernel;
  in_place(file.path, [&] { kernel = std::make_unique<CompiledKernel>(test, file, call, device); });
  return kernel;
}

}  // namespace opbench
