#include "app/user/shim.hpp"

#include <fmt/format.h>

#include <array>

#include "app/spec/text.hpp"
#include "reference/usage_error.hpp"

namespace opbench {
namespace {

// The user's file comes first and is compiled as it would be alone, but for its main().
constexpr std::string_view kInclude = R"(#define main opbench_users_main
#include "{}"
#undef main
)";

constexpr std::string_view kHostTypes = R"(
struct opbench_bfloat16 {
  unsigned short opbench_bits;
  opbench_bfloat16() = default;
  opbench_bfloat16(float opbench_value) {
    unsigned opbench_word;
    __builtin_memcpy(&opbench_word, &opbench_value, 4);
    opbench_word += 0x7fff + (opbench_word >> 16 & 1);
    opbench_bits = opbench_value != opbench_value ? 0x7fc0 : opbench_word >> 16;
  }
  operator float() const {
    const unsigned opbench_word = unsigned{opbench_bits} << 16;
    float opbench_value;
    __builtin_memcpy(&opbench_value, &opbench_word, 4);
    return opbench_value;
  }
};
)";

// A C function whose signature is taken from the arguments that it is given.
constexpr std::string_view kLibraryFunction =
    R"(  const auto {} = [opbench_values](auto... opbench_arguments) {{
    using opbench_function = void(decltype(opbench_arguments)...);
    ((opbench_function*)opbench_values[{}])(opbench_arguments...);
  }};
)";

std::string element_type(Dtype dtype, const ShimRequest& request) {
  if (request.bang && dtype == Dtype::f16) return "half";
  if (request.bang && dtype == Dtype::bf16) return "bfloat16_t";
  const bool cuda = request.cuda;
  switch (dtype) {
    case Dtype::f32:
      return "float";
    case Dtype::f16:
      return cuda ? "__half" : "_Float16";
    case Dtype::bf16:
      return cuda ? "__nv_bfloat16" : "opbench_bfloat16";
    case Dtype::i32:
      return "int32_t";
    case Dtype::i8:
      return "int8_t";
    case Dtype::boolean:
      return "bool";
    case Dtype::e4m3fn:
      return cuda ? "__nv_fp8_e4m3" : "uint8_t";
    case Dtype::e5m2:
      return cuda ? "__nv_fp8_e5m2" : "uint8_t";
    default:
      return "uint8_t";
  }
}

}  // namespace

std::vector<SizeInfo> call_sizes(const Operator& op) {
  std::vector<SizeInfo> sizes = op.sizes;
  std::erase_if(sizes, [&](const SizeInfo& size) {
    return std::ranges::count(op.attributes, size.name, &AttributeInfo::name) > 0;
  });
  return sizes;
}

std::vector<ScopeEntry> call_scope(const Operator& op) {
  std::vector<ScopeEntry> scope;
  for (const TensorInfo& tensor : op.tensors)
    scope.push_back({tensor.name, tensor.c_type, tensor.help});
  scope.push_back({"workspace", "void*", "--workspace bytes of scratch memory"});
  scope.push_back({"stream", "cudaStream_t", "the stream to launch on; on an MLU, a cnrtQueue_t"});
  for (const SizeInfo& size : call_sizes(op)) scope.push_back({size.name, "int64_t", size.help});
  for (const AttributeInfo& attribute : op.attributes) {
    constexpr std::array kTypes{"bool", "int64_t", "float", "const char*"};
    scope.push_back({attribute.name, kTypes.at(attribute.example().index()), attribute.help});
  }
  return scope;
}

std::string shim_source(const Case& test, const ShimRequest& request) {
  if (request.include.find_first_of("\"\n") != std::string::npos) {
    fail("a compiler cannot include a file whose path has a quotation mark or a line break");
  }
  const std::set<std::string> used = identifiers_in(request.call);
  std::string text = request.bang ? "#include <bang.h>\n#include <cnrt.h>\n" : "";
  if (!request.include.empty()) text += fmt::format(kInclude, request.include);
  std::string body = fmt::format("  using T = {};\n", element_type(test.problem.dtype, request));
  text += "#undef T\n";

  const std::vector<TensorType> types = test.op->tensor_types(test.problem);
  const std::vector<ScopeEntry> scope = call_scope(*test.op);
  std::size_t slot = 0;
  for (std::size_t i = 0; i < scope.size(); ++i) {
    if (!used.contains(scope[i].name)) continue;
    std::string type =
        i < types.size() ? element_type(types[i].dtype, request) + "*" : scope[i].type;
    if (type == "cudaStream_t" && !request.cuda) type = request.bang ? "cnrtQueue_t" : "void*";
    text += fmt::format("#undef {}\n", scope[i].name);
    body +=
        fmt::format("  {0} {1} = *({0} const*)opbench_values[{2}];\n", type, scope[i].name, slot++);
  }
  for (const std::string& function : request.library_functions) {
    body += fmt::format(kLibraryFunction, function, slot++);
  }

  text += "#include <stdint.h>\n#include <stddef.h>\n";
  if (!request.cuda && !request.bang) text += kHostTypes;
  if (request.cuda && test.problem.dtype != Dtype::f32)
    text += "#include <cuda_bf16.h>\n#include <cuda_fp16.h>\n";
  if (body.find("__nv_fp8") != std::string::npos) text += "#include <cuda_fp8.h>\n";
  const char* status = request.cuda ? R"(  const cudaError_t opbench_status = cudaGetLastError();
  if (opbench_status != cudaSuccess) return cudaGetErrorString(opbench_status);
)"
                                    : "";
  return fmt::format(R"({}
extern "C" __attribute__((visibility("default"))) const char* {}(const void* const* opbench_values) {{
{}  [&] {{
#line 1 "--call"
{}
;
  }}();
{}  return nullptr;
}}
)",
                     text, kShimSymbol, body, request.call, status);
}

}  // namespace opbench
