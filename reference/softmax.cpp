#include "reference/softmax.hpp"

#include "kernels/softmax.hpp"
#include "reference/operator.hpp"
#include "reference/slices.hpp"
#include "reference/usage_error.hpp"

namespace opbench {
namespace {

enum Tensor : std::uint8_t { kX, kY };

// Fast exp and log are each good to a few roundings; so are the division and online rescaling.
constexpr double kFunctionRoundings = 16;
// The exponent is rounded by the subtraction, by the scaling to base 2 and by that constant.
constexpr double kExponentRoundings = 4;
// Scaling x and the maximum before subtracting is ordinary practice, and costs in proportion to
// the maximum. Far past exp's own range it destroys the result, so the allowance stops growing.
constexpr double kLargestForgivenMax = 256;

std::vector<TensorType> tensor_types(const Problem& problem) {
  if (problem.axis_view().dim == 0) fail("{} is undefined along an axis of length 0", problem.op);
  return {{problem.shape, problem.dtype}, {problem.shape, problem.dtype}};
}

std::vector<HardFill> hard_fills() {
  constexpr const char* kMasked =
      "-inf inputs fail: a running maximum of -inf gives exp(-inf - -inf), which is NaN";
  return {
      {"uniform"},
      {"wide", "exp overflows or underflows: is the true maximum subtracted?"},
      {"offset", "large inputs overflow: is the maximum subtracted?"},
      {"far",
       "very negative inputs fail: the maximum may start at 0, or at a finite stand-in for -inf"},
      {"masked", kMasked},
      {"tail", kMasked},
      {"apart",
       "slices at +200 and -200 fail: the maximum may start at 0, or be shared between slices"},
      {"special",
       "a slice with NaN, +inf or nothing but -inf must become all NaN, and no other slice"},
      {"zeros"}};
}

Operator describe(const std::string& name, const std::string& summary) {
  return {
      .name = name,
      .summary = summary,
      .tensors = {{"x", Role::input, "any shape"}, {"y", Role::output, "shaped like x"}},
      .attributes = {{"axis", std::int64_t{-1}, "the dimension to reduce over"}},
      .dtypes = {Dtype::f32, Dtype::f16, Dtype::bf16},
      .sizes = axis_sizes(),
      .in_torch = [](const Problem& p) { return "y = torch." + p.op + "(x, axis)"; },
      .hard_fills = hard_fills(),
      .slices = &Problem::axis_view,
      .tensor_types = tensor_types,
      // For each element: max, subtract, exp, add, and divide or subtract.
      .flops = [](const Problem& p) { return 5 * static_cast<double>(element_count(p.shape)); },
      .reference = [](const Problem& p, std::span<const HostTensor> tensors,
                      const ReferenceSink& sink) { softmax_reference(p, tensors[kX], kY, sink); }};
}

const Registration<Operator> plain(describe("softmax", "exp(x - max) / sum(exp(x - max))"));
const Registration<Operator> logarithmic(describe("log_softmax",
                                                  "x - max - log(sum(exp(x - max)))"));

}  // namespace

Values underflowing_exp(const Values& arguments) {
  return (arguments < -700).select(0, arguments.exp());
}

Values exp_roundings(const Values& arguments) {
  return kFunctionRoundings + kExponentRoundings * arguments.abs();
}

void softmax_reference(const Problem& problem, const HostTensor& x, std::size_t output,
                       const ReferenceSink& sink) {
  const SoftmaxProblem softmax = as_softmax(problem);
  for_each_batch(softmax.view, [&](const SliceBatch& slices) {
    const PerSlice max = slices.max([&](const Segment& s) { return s.read(x); });
    const auto shifted = [&](const Segment& s) -> Values { return s.read(x).colwise() - max; };
    const PerSlice sum = slices.sum([&](const Segment& s) -> Values { return shifted(s).exp(); });
    const PerSlice log_sum = sum.log();
    const PerSlice slice_roundings = summation_roundings(softmax.view.dim) +
                                     kExponentRoundings * max.abs().min(kLargestForgivenMax);

    slices.for_each([&](const Segment& s) {
      const Values log_y = shifted(s).colwise() - log_sum;
      // An absolute error in log y is the same relative error in y.
      const Values roundings = exp_roundings(log_y).colwise() + slice_roundings;
      if (softmax.kind == SoftmaxKind::log_softmax) return s.emit(sink, output, log_y, roundings);
      const Values y = underflowing_exp(log_y);
      s.emit(sink, output, y, (y == 0).select(0, y * roundings));
    });
  });
}

}  // namespace opbench
