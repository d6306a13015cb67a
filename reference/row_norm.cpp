// The row norms' tensors and attributes.

#include "reference/row_norm.hpp"

#include "kernels/row_norm_operators.hpp"
#include "reference/norm_fills.hpp"
#include "reference/number_format.hpp"
#include "reference/slices.hpp"
#include "reference/usage_error.hpp"

namespace opbench {
namespace {

// A second quantiser's tensors are described as the first's are.
std::string kind_of(const std::string& tensor) {
  const bool is_second = tensor.ends_with('2') && tensor != "x2" && tensor != "y_f32";
  return is_second ? tensor.substr(0, tensor.size() - 1) : tensor;
}

TensorType type_of(const std::string& tensor, const Problem& problem, const RowNormProblem& norm) {
  const auto split = problem.shape.begin() + problem.attribute<std::int64_t>("axis");
  const Shape row(split, problem.shape.end());
  const Quantiser& quantiser = norm.quantiser;
  const std::string kind = kind_of(tensor);
  if (kind == "x1" || kind == "x2")
    return {problem.shape, problem.chooses("f32_input", kind) ? Dtype::f32 : problem.dtype};
  if (kind == "gamma" || kind == "beta") return {row, norm.parameter_dtype};
  if (kind == "bias") return {norm.full_bias ? problem.shape : row, norm.dtype};
  if (kind == "smooth") return {row, norm.dtype};
  if (kind == "scale") return {quantiser.scalar_scale ? Shape{1} : row, quantiser.scale_dtype};
  if (kind == "zero_point")
    return {quantiser.scalar_zero_point ? Shape{1} : row, quantiser.zero_point_dtype};
  if (kind == "mean" || kind == "rstd" || kind == "out_scale") return {{norm.rows}, Dtype::f32};
  if (kind != "q") return {problem.shape, kind == "y_f32" ? Dtype::f32 : norm.dtype};
  if (quantiser.code_dtype != Dtype::i4) return {problem.shape, quantiser.code_dtype};
  Shape flat_rows(problem.shape.begin(), split);  // so that the last dimension is even
  flat_rows.push_back(norm.cols);
  return {flat_rows, Dtype::i4};
}

std::vector<TensorType> tensor_types(const Problem& problem) {
  const RowNormProblem norm = as_row_norm(problem);
  if (norm.cols == 0) fail("{} is undefined on rows of length 0", problem.op);
  if (norm.quantiser.code_dtype == Dtype::i4 && norm.cols % 2 != 0)
    fail("i4 packs two codes in a byte, so a row cannot have {} elements", norm.cols);
  if (problem.absent.contains("smooth") && !problem.absent.contains("smooth2"))
    fail("a dual quantiser needs smooth as well as smooth2");
  std::vector<TensorType> types;
  for (const std::string& tensor : row_norm_operator(problem).tensors)
    types.push_back(type_of(tensor, problem, norm));
  return types;
}

std::set<std::string> omitted(const Problem& problem) {
  std::set<std::string> names;
  const auto omit_if = [&](bool condition, std::initializer_list<std::string> tensors) {
    if (condition) names.insert(tensors);
  };
  omit_if(problem.chooses("mode", "pre"), {"rstd"});
  omit_if(problem.chooses("mode", "post"), {"rstd", "x_sum"});
  omit_if(!problem.attribute_or("additional_output", true), {"x_sum"});
  omit_if(!problem.attribute_or("output_y", row_norm_operator(problem).index_of("q") < 0), {"y"});
  omit_if(!problem.attribute_or("output_y_f32", true), {"y_f32"});
  omit_if(!problem.attribute_or("dual", false),
          {"q2", "scale2", "zero_point2", "smooth2", "out_scale2"});
  omit_if(problem.chooses("quant_mode", "dynamic"),
          {"scale", "zero_point", "scale2", "zero_point2"});
  omit_if(problem.chooses("quant_mode", "static"),
          {"smooth", "smooth2", "out_scale", "out_scale2"});
  return names;
}

// Results have a deviation near 1.4, so these use all the codes and saturate a few percent.
ValueRange scale_range(const Problem& problem) {
  const Quantiser quantiser = quantiser_of(problem);
  const double code = largest_code(quantiser.code_dtype);
  return quantiser.divides ? ValueRange{2 / code, 6 / code} : ValueRange{code / 6, code / 2};
}

TensorInfo tensor_info(const std::string& op, const std::string& name) {
  constexpr const char* kParameter = "a row; f32 with --param-dtype f32";
  const TensorInfo per_row{{}, Role::output, "f32, one for each row", false, "float*"};
  static const std::map<std::string, TensorInfo> kinds{
      {"x", {{}, Role::input, "any shape; a row is the dimensions from the axis on"}},
      {"x2", {{}, Role::input, "the same shape"}},
      {"bias", {{}, Role::optional_input, "a row, or the same shape", true}},
      {"gamma", {{}, Role::input, kParameter, true}},
      {"beta", {{}, Role::input, kParameter, true}},
      {"scale", {{}, Role::input, "a row, or one value", true, "float*", scale_range}},
      {"zero_point",
       {{}, Role::optional_input, "a row, or one value", true, "int32_t*", between(-10, 10)}},
      {"smooth", {{}, Role::optional_input, "a row", true, "T*", between(0.5, 1.5)}},
      {"q", {{}, Role::output, "the same shape, as --dst-type", false, "int8_t*"}},
      {"y", {{}, Role::output, "the same shape"}},
      {"y_f32", {{}, Role::output, "f32, the same shape", false, "float*"}},
      {"mean", per_row},
      {"rstd", per_row},
      {"out_scale", per_row}};
  static const std::map<std::string, std::string> alike{{"x1", "x"}, {"gx", "x2"}, {"x_sum", "y"}};
  TensorInfo info = kinds.at(alike.contains(name) ? alike.at(name) : kind_of(name));
  info.name = name;
  if (kind_of(name) != name) info.help += "; with --dual true";
  if (name == "smooth2") info.role = Role::input;
  if (name == "zero_point" && op == "rms_norm_quant") info.c_type = "int8_t*";
  if ((name == "beta" && op.starts_with("add_rms")) || (info.is_parameter && op == "layer_norm"))
    info.role = Role::optional_input;
  if (op.starts_with("inplace") && name == "y") info.overwrites = "x1";
  if (op.starts_with("inplace") && name == "x_sum") info.overwrites = "x2";
  return info;
}

using Attributes = std::vector<AttributeInfo>;

Attributes operator+(Attributes first, const Attributes& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// The first choice is the default.
Attributes choice(const char* name, const char* help, const std::vector<std::string>& choices) {
  return {{name, choices.front(), help, choices}};
}

Operator describe(const std::string& name, const char* summary, double eps, const Attributes& own) {
  Operator op{
      .name = name,
      .summary = summary,
      .attributes = Attributes{{"axis", std::int64_t{-1}, "the first dimension of a row"},
                               eps_attribute(eps)} +
                    choice("param_dtype", "the dtype of gamma and beta", {"same", "f32"}) + own,
      .dtypes = {Dtype::f32, Dtype::f16, Dtype::bf16},
      .sizes = row_sizes(),
      .in_torch = row_norm_in_torch,
      .hard_fills = norm_fills(),
      .slices = &Problem::row_view,
      .tensor_types = tensor_types,
      .omitted = omitted,
      // For each element: add, subtract, square and add, then subtract, scale twice and add.
      .flops = [](const Problem& p) { return 8 * static_cast<double>(element_count(p.shape)); },
      .reference = row_norm_reference};
  for (const std::string& tensor : row_norm_operators().at(name).tensors)
    op.tensors.push_back(tensor_info(name, tensor));
  if (name == "add_rms_norm_cast") std::erase(op.dtypes, Dtype::f32);
  return op;
}

const bool described = [] {
  const Attributes sum{{"additional_output", true, "whether x_sum is written"}};
  const Attributes bias =
      choice("bias_shape", "whether bias is one row or shaped like x1", {"row", "full"});
  const Attributes mode =
      choice("mode", "pre leaves out rstd, and post x_sum too", {"full", "pre", "post"});
  const Attributes dual{{"dual", false, "whether a second quantiser writes q2"}};
  const Attributes y{{"output_y", false, "whether y, before beta, is written"}};
  const Attributes y_f32{{"output_y_f32", false, "whether y is written in f32"}};
  const Attributes codes = choice("dst_type", "the dtype of q", {"i8", "e4m3fn", "e5m2"});
  const Attributes scale = choice("scale_dtype", "the dtype of a static scale", {"f32", "same"});
  const Attributes fixed =
      Attributes{{"div_mode", true, "whether a static scale divides; if not, it multiplies"}} +
      scale + choice("scale_shape", "one scale for each column, or for all", {"row", "scalar"}) +
      choice("zero_point_dtype", "the dtype of a zero point", {"i32", "f32", "same"}) +
      choice("zero_point_shape", "one zero point for each column, or for all", {"row", "scalar"});

  const auto add = [](const char* name, const char* summary, double eps, const Attributes& own) {
    registered<Operator>().push_back(describe(name, summary, eps, own));
  };
  add("layer_norm", "(x - mean) * rstd * gamma + beta", 1e-5, {});
  add("rms_norm", "x * rstd * gamma", 1e-6, {});
  add("add_layer_norm", "layer_norm of x1 + x2 + bias", 1e-5,
      bias + sum +
          choice("f32_input", "an input that is f32, as the parameters and outputs then are",
                 {"none", "x1", "x2"}));
  add("add_rms_norm", "rms_norm of x1 + x2", 1e-6, mode);
  add("inplace_add_layer_norm", "add_layer_norm, written over x1 and x2", 1e-5, bias + sum);
  add("inplace_add_rms_norm", "add_rms_norm, written over x1 and x2", 1e-6, mode);
  add("add_rms_norm_cast", "add_rms_norm, with y also in f32", 1e-6, {});
  add("deep_norm", "layer_norm of alpha * x + gx", 1e-6, {{"alpha", 0.3, "the weight of x"}});
  add("rms_norm_quant", "rms_norm plus beta, quantised with one scale", 1e-6, codes + scale);
  add("add_rms_norm_quant", "add_rms_norm plus beta, quantised with given scales", 1e-6,
      codes + dual + y + fixed);
  add("add_rms_norm_dynamic_quant", "add_rms_norm plus beta, with a scale found for each row", 1e-6,
      choice("dst_type", "the dtype of q", {"i8", "e4m3fn", "e5m2", "i4"}) + dual + y + y_f32);
  add("add_layer_norm_quant", "add_layer_norm, quantised in either way", 1e-5,
      choice("quant_mode", "whether scales are found for each row, or given",
             {"dynamic", "static"}) +
          bias + sum + dual + fixed);
  add("quantize_add_layer_norm", "add_layer_norm, quantised with given scales", 1e-5, sum + fixed);
  return true;
}();

}  // namespace
}  // namespace opbench
