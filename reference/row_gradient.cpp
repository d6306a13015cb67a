// The row norms' backward operators.

#include "kernels/row_gradient_operators.hpp"
#include "reference/gradient.hpp"
#include "reference/moments.hpp"
#include "reference/norm_fills.hpp"
#include "reference/residual.hpp"
#include "reference/usage_error.hpp"

namespace opbench {
namespace {

const std::vector<std::string>& names_of(const Problem& problem) {
  return row_gradient_operators().at(problem.op);
}

void derive(const Problem& problem, std::span<const HostTensor> tensors,
            const ReferenceSink& sink) {
  const NamedTensors named(names_of(problem), tensors, sink);
  for_each_batch(problem.row_view(), [&](const SliceBatch& rows) {
    const SliceMoments moments =
        moments_of(rows, std::bind_front(residual_sum, std::cref(problem), std::cref(named)),
                   named.has("mean"), problem.attribute<double>("eps"));
    named.emit(rows, "mean", moments.mean);
    named.emit(rows, "rstd", moments.rstd);
  });
}

void reference(const Problem& problem, std::span<const HostTensor> tensors,
               const ReferenceSink& sink) {
  const NamedTensors named(names_of(problem), tensors, sink);
  const AxisView rows = problem.row_view();
  const auto of_row = [&](const char* name, const Segment& g) {
    return named.has(name) ? Segment::read_at(named[name], g.offsets() / rows.dim) : g.constant(0);
  };
  const NormGradient gradient{
      .tensors = named,
      .slices = rows,
      .parameter_slices = AxisView{1, rows.outer, rows.dim},
      .normalised =
          [&](const Segment& g) {
            return normalised_by(residual_sum(problem, named, g), of_row("mean", g),
                                 of_row("rstd", g));
          },
      .rstd = std::bind_front(of_row, "rstd"),
      .gamma = [&](const Segment& g) { return g.read_along(named["gamma"]); },
      .centred = named.has("mean"),
      .errors_are_independent = true};
  gradient.for_each_input_gradient([&](const Segment& g, const Estimate& ds) {
    named.emit(g, "dgx", ds);
    const double alpha = problem.attribute_or("alpha", 1.0);
    Estimate dx{alpha * ds.value, std::abs(alpha) * ds.error};
    if (named.has("dsum"))
      dx = {dx.value + g.read(named["dsum"]), dx.error + narrowing(dx.value, problem.dtype)};
    named.emit(g, "dx", dx);
  });
  gradient.emit_parameter_gradients();
}

std::vector<TensorType> tensor_types(const Problem& problem) {
  const RowGradientProblem gradient = as_row_gradient(problem);
  if (gradient.cols == 0) fail("{} is undefined on rows of length 0", problem.op);
  const Shape row(problem.shape.begin() + problem.attribute<std::int64_t>("axis"),
                  problem.shape.end());
  std::vector<TensorType> types;
  for (const std::string& name : names_of(problem)) {
    TensorType& type = types.emplace_back(TensorType{problem.shape, problem.dtype});
    if (name == "mean" || name == "rstd") type = {{gradient.rows}, Dtype::f32};
    if (name == "gamma") type = {row, gradient.parameter_dtype};
    if (name == "dgamma" || name == "dbeta") type = {row, Dtype::f32};
  }
  return types;
}

// The calls that autograd makes.
std::string in_torch(const Problem& problem) {
  const auto wanted = [&](const char* name) {
    return problem.absent.contains(name) ? "False" : "True";
  };
  const bool deep = problem.op.starts_with("deep");
  const char* sum = problem.op.starts_with("add") ? "x1 + x2" : "x";
  std::string text = fmt::format(
      "s, g = ({}).to(gamma.dtype), dy.to(gamma.dtype)\n"
      "row, each = s.shape[axis:], s.shape[:axis] + (1,) * (s.dim() - axis)\n",
      deep ? "torch.add(gx, x, alpha=alpha)" : sum);
  if (problem.op.starts_with("rms")) {
    text += fmt::format(R"(if s.is_cuda and hasattr(torch.ops.aten, "_fused_rms_norm_backward"):
  ds, dg = torch.ops.aten._fused_rms_norm_backward(g, s, row, rstd.view(each), gamma, [{}, {}])
else:
  h, u = s * rstd.view(each), g.float() * gamma
  ds = rstd.view(each) * (u - h * (u * h).mean(tuple(range(axis, s.dim())), keepdim=True))
  dg = (g * h).reshape(-1, *row).sum(0)
)",
                        wanted("dx"), wanted("dgamma"));
  } else {
    text += fmt::format(
        "if not s.is_cuda: s, g, gamma = s.float(), g.float(), gamma.float()\n"
        "ds, dg, db = torch.ops.aten.native_layer_norm_backward(g, s, row, mean.view(each), "
        "rstd.view(each), gamma, gamma, [{}, {}, {}])\n"
        "if db is not None: dbeta = db.float()\n",
        deep ? "True" : wanted("dx"), wanted("dgamma"), wanted("dbeta"));
  }
  const bool adds = problem.op.starts_with("add") && !problem.absent.contains("dsum");
  return text + fmt::format(
                    "if dg is not None: dgamma = dg.float()\n"
                    "if ds is not None: dgx = ds.to(dy.dtype); dx = dgx{}{}\n",
                    deep ? " * alpha" : "", adds ? " + dsum" : "");
}

TensorInfo tensor_info(const std::string& name) {
  if (name == "dy")
    return {name, Role::input, "any shape; a row is the dimensions from the axis on", true};
  if (name == "dsum") return {name, Role::optional_input, "the gradient that reaches x_sum", true};
  if (name == "gamma") return {name, Role::input, "a row; f32 with --param-dtype f32", true};
  if (name == "mean" || name == "rstd")
    return {name, Role::derived_input, "f32, one for each row", false, "float*"};
  if (name == "dgamma" || name == "dbeta")
    return {name, Role::output, "f32, a row", false, "float*"};
  return {name, name.starts_with('d') ? Role::output : Role::input, "the same shape"};
}

Operator describe(const std::string& name, const char* summary, double eps) {
  const std::vector<std::string>& tensors = row_gradient_operators().at(name);
  Operator op{
      .name = name,
      .summary = summary,
      .attributes = {{"axis", std::int64_t{-1}, "the first dimension of a row"},
                     eps_attribute(eps, "for the statistics, where they are generated"),
                     {"param_dtype", std::string("same"), "the dtype of gamma", {"same", "f32"}},
                     output_mask(tensors)},
      .dtypes = {Dtype::f32, Dtype::f16, Dtype::bf16},
      .sizes = row_sizes(),
      .in_torch = in_torch,
      .hard_fills = norm_fills(),
      .slices = &Problem::row_view,
      .tensor_types = tensor_types,
      .omitted = [](const Problem& p) { return masked_gradients(p, names_of(p)); },
      .flops = [](const Problem& p) { return 12 * static_cast<double>(element_count(p.shape)); },
      .derive = derive,
      .reference = reference};
  for (const std::string& tensor : tensors) op.tensors.push_back(tensor_info(tensor));
  if (name.starts_with("deep")) op.attributes.push_back({"alpha", 0.3, "the weight of x"});
  return op;
}

const Registration<Operator> layer(describe("layer_norm_backward", "the gradients of layer_norm",
                                            1e-5));
const Registration<Operator> rms(describe("rms_norm_backward", "the gradients of rms_norm", 1e-6));
const Registration<Operator> add(describe("add_layer_norm_backward",
                                          "the gradients of add_layer_norm; dx serves both addends",
                                          1e-5));
const Registration<Operator> deep(describe("deep_norm_backward", "the gradients of deep_norm",
                                           1e-6));

}  // namespace
}  // namespace opbench
