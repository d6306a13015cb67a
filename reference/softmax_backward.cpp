#include "reference/moments.hpp"
#include "reference/operator.hpp"
#include "reference/softmax.hpp"
#include "reference/usage_error.hpp"

namespace opbench {
namespace {

enum Tensor : std::uint8_t { kDy, kY, kDx };

// The forward pass, on the values that were generated in y's place.
void derive(const Problem& problem, std::span<const HostTensor> tensors,
            const ReferenceSink& sink) {
  Problem forward = problem;
  forward.op.resize(forward.op.rfind('_'));
  softmax_reference(forward, tensors[kY], kY, sink);
}

void reference(const Problem& problem, std::span<const HostTensor> tensors,
               const ReferenceSink& sink) {
  const bool is_log = problem.op.starts_with("log");
  for_each_batch(problem.axis_view(), [&](const SliceBatch& slices) {
    const auto count = static_cast<double>(slices.length());
    const SliceEstimate average = average_of(slices, [&](const Segment& g) -> Estimate {
      const Values term = g.read(tensors[kDy]) * (is_log ? g.constant(1) : g.read(tensors[kY]));
      // PyTorch keeps dy * y in the tensors' dtype.
      const Values kept = is_log ? g.constant(0) : narrowing(term, problem.dtype);
      return {term,
              kept + (kStepRoundings + likely_summation_roundings(slices.length())) * term.abs()};
    });
    const SliceEstimate sum{count * average.value, count * average.error};
    slices.for_each([&](const Segment& g) {
      const Values y = g.read(tensors[kY]);
      const Values p = is_log ? underflowing_exp(y) : y;
      const Values first = g.read(tensors[kDy]) * (is_log ? g.constant(1) : y);
      const Values second = p.colwise() * sum.value;
      const Values roundings =
          (p == 0).select(0, is_log ? exp_roundings(y) : g.constant(kStepRoundings));
      const Values kept = is_log ? g.constant(0) : narrowing(first, problem.dtype);
      // Fast arithmetic takes the smallest p for 0.
      const double flushed = is_log ? format_of(Dtype::f32).smallest_normal / kRoundoff : 0;
      g.emit(sink, kDx, first - second,
             kept + kStepRoundings * first.abs() + roundings * second.abs() +
                 ((p.abs().colwise() * sum.error).colwise() + flushed * sum.value.abs()));
    });
  });
}

std::vector<TensorType> tensor_types(const Problem& problem) {
  if (problem.axis_view().dim == 0) fail("{} is undefined along an axis of length 0", problem.op);
  return {3, {problem.shape, problem.dtype}};
}

Operator describe(const std::string& forward, const std::string& summary) {
  return {.name = forward + "_backward",
          .summary = summary,
          .tensors = {{"dy", Role::input, "any shape", true},
                      {"y", Role::derived_input, "the same shape"},
                      {"dx", Role::output, "the same shape"}},
          .attributes = {{"axis", std::int64_t{-1}, "the dimension to reduce over"}},
          .dtypes = {Dtype::f32, Dtype::f16, Dtype::bf16},
          .sizes = axis_sizes(),
          .in_torch =
              [](const Problem& p) {
                return "dx = torch.ops.aten._" + p.op + "_data(dy, y, axis, y.dtype)";
              },
          .hard_fills = {{"uniform"}, {"wide"}, {"masked"}, {"tail"}, {"special"}, {"zeros"}},
          .slices = &Problem::axis_view,
          .tensor_types = tensor_types,
          .flops = [](const Problem& p) { return 4 * static_cast<double>(element_count(p.shape)); },
          .derive = derive,
          .reference = reference};
}

const Registration<Operator> softmax(describe("softmax", "y * (dy - sum(dy * y))"));
const Registration<Operator> log_softmax(describe("log_softmax", "dy - exp(y) * sum(dy)"));

}  // namespace
}  // namespace opbench
