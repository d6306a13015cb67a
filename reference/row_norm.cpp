#include "kernels/row_norm.hpp"

#include <cmath>
#include <limits>

#include "reference/number_format.hpp"
#include "reference/operator.hpp"
#include "reference/slices.hpp"
#include "reference/usage_error.hpp"

namespace opbench {
namespace {

// Errors here are counted in f32 roundings, as ReferenceBlock::terms are.
constexpr double kRoundoff = format_of(Dtype::f32).roundoff;
// A step of a few operations: forming s, a fast reciprocal root, or scaling and shifting.
constexpr double kStepRoundings = 4;

// One case's tensors, by the part that each plays.
class Parts {
 public:
  Parts(const Problem& problem, std::span<const HostTensor> tensors)
      : op_(row_norm_operator(problem)), tensors_(tensors) {}

  [[nodiscard]] bool has(NormPart part) const {
    return op_.index_of(part) >= 0 && (*this)[part].data() != nullptr;
  }
  [[nodiscard]] const HostTensor& operator[](NormPart part) const { return tensors_[index(part)]; }
  [[nodiscard]] std::size_t index(NormPart part) const { return op_.index_of(part); }

 private:
  const RowNormOperator& op_;
  std::span<const HostTensor> tensors_;
};

struct Estimate {
  Values value;
  Values error;
};

// PyTorch models and vLLM keep the residual sum and the normalised value in 16 bits.
double narrowing(Dtype dtype) {
  return dtype == Dtype::f32 ? 0 : 2 * format_of(dtype).roundoff / kRoundoff;
}

Estimate residual_sum(const Problem& problem, const RowNormProblem& norm, const Parts& parts,
                      const Segment& segment) {
  Values s = problem.attribute_or("alpha", 1.0) * segment.read(parts[NormPart::x]);
  Values size = s.abs();
  for (const NormPart part : {NormPart::addend, NormPart::bias}) {
    if (!parts.has(part)) continue;
    const bool broadcast = part == NormPart::bias && !norm.full_bias;
    const Values term = broadcast ? segment.read_along(parts[part]) : segment.read(parts[part]);
    s += term;
    size += term.abs();
  }
  return {s, size * (kStepRoundings + (parts.has(NormPart::addend) ? narrowing(norm.dtype) : 0))};
}

void reference(const Problem& problem, std::span<const HostTensor> tensors,
               const ReferenceSink& sink) {
  const RowNormProblem norm = as_row_norm(problem);
  const Parts parts(problem, tensors);
  const auto count = static_cast<double>(norm.cols);
  const auto row = [&](const Segment& segment) {
    return residual_sum(problem, norm, parts, segment);
  };

  for_each_batch(problem.row_view(), [&](const SliceBatch& rows) {
    const auto average = [&](const SliceBatch::Term& term) -> PerSlice {
      return rows.sum(term) / count;
    };
    PerSlice mean = PerSlice::Zero(rows.size());
    PerSlice mean_error = mean;
    if (norm.centred) {
      mean = average([&](const Segment& g) { return row(g).value; });
      mean = mean.isFinite().select(mean, std::numeric_limits<double>::quiet_NaN());
      // The likely error of a sum: its worst would excuse any result on data far from 0.
      const double summing = std::min(summation_roundings(norm.cols), 2 * std::sqrt(count));
      mean_error = average([&](const Segment& g) -> Values {
        const Estimate s = row(g);
        return s.error + summing * s.value.abs();
      });
    }
    const PerSlice variance = average(
        [&](const Segment& g) -> Values { return (row(g).value.colwise() - mean).square(); });
    const PerSlice variance_error =
        summation_roundings(norm.cols) * variance + kRoundoff * mean_error.square() +
        average([&](const Segment& g) -> Values {
          const Estimate s = row(g);
          return s.error * (2 * (s.value.colwise() - mean).abs() + kRoundoff * s.error);
        });
    const PerSlice spread = variance + problem.attribute<double>("eps");
    const PerSlice rstd = spread.sqrt().inverse();
    const PerSlice rstd_roundings =
        spread.isFinite().select(kStepRoundings + variance_error / (2 * spread), 0);

    if (parts.has(NormPart::mean)) rows.emit(sink, parts.index(NormPart::mean), mean, mean_error);
    if (parts.has(NormPart::rstd))
      rows.emit(sink, parts.index(NormPart::rstd), rstd, rstd * rstd_roundings);
    rows.for_each([&](const Segment& g) {
      const Estimate s = row(g);
      const Values h = (s.value.colwise() - mean).colwise() * rstd;
      Estimate y{h,
                 (s.error.colwise() + mean_error).colwise() * rstd +
                     h.abs().colwise() * (rstd_roundings + kStepRoundings + narrowing(norm.dtype))};
      if (parts.has(NormPart::gamma)) {
        const Values gamma = g.read_along(parts[NormPart::gamma]);
        y = {y.value * gamma, y.error * gamma.abs()};
      }
      if (parts.has(NormPart::beta)) y.value += g.read_along(parts[NormPart::beta]);
      for (const NormPart part : {NormPart::y, NormPart::y_f32}) {
        if (parts.has(part)) g.emit(sink, parts.index(part), y.value, y.error);
      }
      if (parts.has(NormPart::sum)) g.emit(sink, parts.index(NormPart::sum), s.value, s.error);
    });
  });
}

std::vector<TensorType> tensor_types(const Problem& problem) {
  const RowNormProblem norm = as_row_norm(problem);
  if (norm.cols == 0) fail("{} is undefined on rows of length 0", problem.op);
  if (norm.eps < 0) fail("eps must not be negative");
  const auto split = problem.shape.begin() + problem.attribute<std::int64_t>("axis");
  const Shape one_row(split, problem.shape.end());
  std::vector<TensorType> types;
  for (const auto& [name, part] : row_norm_operator(problem).tensors) {
    TensorType& type = types.emplace_back(TensorType{problem.shape, problem.dtype});
    if (part == NormPart::gamma || part == NormPart::beta) type = {one_row, norm.parameter_dtype};
    if (part == NormPart::bias && !norm.full_bias) type.shape = one_row;
    if (part == NormPart::y_f32) type.dtype = Dtype::f32;
    if (part == NormPart::mean || part == NormPart::rstd) type = {{norm.rows}, Dtype::f32};
  }
  return types;
}

std::set<std::string> omitted(const Problem& problem) {
  const auto mode = problem.attribute_or<std::string>("mode", "full");
  if (mode == "pre") return {"rstd"};
  if (mode == "post") return {"rstd", "x_sum"};
  if (!problem.attribute_or("additional_output", true)) return {"x_sum"};
  return {};
}

TensorInfo tensor_info(const std::string& op, const RowNormOperator::Tensor& tensor) {
  const Role parameter = op == "layer_norm" ? Role::optional_input : Role::input;
  switch (tensor.part) {
    case NormPart::x:
      return {tensor.name, Role::input, "any shape; a row is the dimensions from the axis on"};
    case NormPart::addend:
      return {tensor.name, Role::input, "the same shape"};
    case NormPart::bias:
      return {tensor.name, Role::optional_input, "a row, or the same shape", true};
    case NormPart::gamma:
    case NormPart::beta:
      return {tensor.name, parameter, "a row; f32 with --param-dtype f32", true};
    case NormPart::mean:
    case NormPart::rstd:
      return {tensor.name, Role::output, "f32, one for each row", false, "float*"};
    case NormPart::y_f32:
      return {tensor.name, Role::output, "f32, the same shape", false, "float*"};
    default:
      return {tensor.name, Role::output, "the same shape"};
  }
}

struct Particulars {
  const char* summary;
  double eps;
  // Gives the outputs in order, with None for those that PyTorch does not return.
  std::string torch;
  std::vector<AttributeInfo> attributes;
};

Particulars particulars(const std::string& op) {
  const std::string layer = "torch.nn.functional.layer_norm(s, s.shape[axis:], gamma, beta, eps)";
  const std::string rms = "torch.nn.functional.rms_norm(s, s.shape[axis:], gamma, eps)";
  const auto with_s = [](const std::string& outputs, const char* s) {
    return fmt::format("(lambda s: ({}))({})", outputs, s);
  };
  if (op == "layer_norm") return {"(x - mean) * rstd * gamma + beta", 1e-5, with_s(layer, "x"), {}};
  if (op == "rms_norm") return {"x * rstd * gamma", 1e-6, with_s(rms, "x"), {}};
  if (op == "add_layer_norm") {
    return {"layer_norm of x1 + x2 + bias",
            1e-5,
            with_s(layer + ", None, None, s", "x1 + x2 if bias is None else x1 + x2 + bias"),
            {{"bias_shape",
              std::string("row"),
              "whether bias is one row or shaped like x1",
              {"row", "full"}},
             {"additional_output", true, "whether x_sum is written"}}};
  }
  if (op == "add_rms_norm") {
    return {"rms_norm of x1 + x2",
            1e-6,
            with_s(rms + ", None, s", "x1 + x2"),
            {{"mode",
              std::string("full"),
              "pre leaves out rstd, and post x_sum too",
              {"full", "pre", "post"}}}};
  }
  if (op == "add_rms_norm_cast") {
    return {"add_rms_norm, with y also in f32",
            1e-6,
            with_s("(lambda y: (y.float(), y, None, s))(" + rms + ")", "x1 + x2"),
            {}};
  }
  return {"layer_norm of alpha * x + gx",
          1e-6,
          with_s(layer, "torch.add(gx, x, alpha=alpha)"),
          {{"alpha", 0.3, "the weight of x"}}};
}

Operator describe(const RowNormOperator& norm) {
  const Particulars own = particulars(norm.name);
  Operator op{
      .name = norm.name,
      .summary = own.summary,
      .attributes =
          {{"axis", std::int64_t{-1}, "the first dimension of a row"},
           {"eps", own.eps, "added to the variance, inside the root"},
           {"param_dtype", std::string("same"), "the dtype of gamma and beta", {"same", "f32"}}},
      .dtypes = {Dtype::f32, Dtype::f16, Dtype::bf16},
      .sizes = row_sizes(),
      .torch_expression = own.torch,
      // Squares of "far" overflow f32, and a norm of infinities means nothing.
      .hard_fills = {"uniform", "wide", "offset", "small", "apart", "zeros"},
      .slices = &Problem::row_view,
      .tensor_types = tensor_types,
      .omitted = omitted,
      // For each element: add, subtract, square and add, then subtract, scale twice and add.
      .flops = [](const Problem& p) { return 8 * static_cast<double>(element_count(p.shape)); },
      .reference = reference};
  for (const auto& tensor : norm.tensors) op.tensors.push_back(tensor_info(norm.name, tensor));
  op.attributes.insert(op.attributes.end(), own.attributes.begin(), own.attributes.end());
  if (norm.index_of(NormPart::y_f32) >= 0) std::erase(op.dtypes, Dtype::f32);
  return op;
}

const bool described = [] {
  for (const RowNormOperator& norm : row_norm_operators())
    registered<Operator>().push_back(describe(norm));
  return true;
}();

}  // namespace
}  // namespace opbench
