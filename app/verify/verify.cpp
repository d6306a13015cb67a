#include "app/verify/verify.hpp"

#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <mutex>
#include <vector>

#include "app/verify/mismatches.hpp"
#include "reference/number_format.hpp"
#include "reference/usage_error.hpp"

namespace opbench {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// The result itself, and two intermediates kept in the output's type.
constexpr double kOutputRoundings = 3;

// The error allowed to an element: absolute + relative * |expected| + per_term * terms.
struct Bound {
  double absolute;
  double relative;
  double per_term;
};

Bound bound_for(const NumberFormat& output, const std::optional<Tolerance>& tolerance) {
  if (tolerance) return {tolerance->absolute, tolerance->relative, 0};
  const NumberFormat& f32 = format_of(Dtype::f32);
  const double relative = kOutputRoundings * output.roundoff;
  // Subnormals round as the smallest normal does, and fast f32 maths flushes its own to zero.
  return {relative * output.smallest_normal + f32.smallest_normal, relative, f32.roundoff};
}

bool is_poison(const HostTensor& tensor, std::int64_t offset) {
  constexpr std::array<std::uint16_t, 2> kPattern{kPoison, kPoison};
  const int size = size_of(tensor.type.dtype);
  const std::byte* element = tensor.data() + bytes_of(tensor.type.dtype, offset);
  if (size == 1)
    return *element == std::byte{kPoison & 0xff} || *element == std::byte{kPoison >> 8};
  return std::memcmp(element, kPattern.data(), size) == 0;
}

std::span<const double> values_in(const ReferenceBlock& block, const HostTensor& output) {
  thread_local std::vector<double> values;
  values.resize(block.offsets.size());
  gather(output.type.dtype, output.data(), block.offsets, values.data());
  return values;
}

// For a pair that is not both finite.
bool special_values_agree(double got, double expected, double bound, const NumberFormat& format) {
  if (std::isnan(expected)) return std::isnan(got);
  if (std::isinf(expected)) return got == expected;
  const bool may_overflow = std::abs(expected) + bound > format.largest;
  return may_overflow && got == std::copysign(kInfinity, expected);
}

Errors compare(const ReferenceBlock& block, const HostTensor& output,
               const std::optional<Tolerance>& tolerance, Mismatches& mismatches) {
  const NumberFormat& format = format_of(output.type.dtype);
  const Bound rule = bound_for(format, tolerance);
  const std::span<const double> values = values_in(block, output);

  Errors errors;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double got = values[i];
    const double expected = block.values[i];
    const double bound =
        rule.absolute + rule.relative * std::abs(expected) + rule.per_term * block.terms[i];
    const double error = std::abs(got - expected);
    if (std::isfinite(error)) {
      const double ratio = error == 0 ? 0 : error / bound;
      errors.include({error, error / std::max(std::abs(expected), format.smallest_normal), ratio});
      if (error <= bound) continue;
      mismatches.add({block.offsets[i], got, expected, bound, ratio});
      continue;
    }
    const bool unwritten = is_poison(output, block.offsets[i]);
    if (!unwritten && special_values_agree(got, expected, bound, format)) continue;
    errors = {kInfinity, kInfinity, kInfinity};
    mismatches.add({block.offsets[i], got, expected, bound, kInfinity, unwritten});
  }
  return errors;
}

// How far `unrounded` would have to move to round to the code `got`, which it does not.
double distance_to_code(double got, double unrounded, const NumberFormat& format) {
  if (!std::isfinite(unrounded) || !std::isfinite(got)) return kInfinity;
  return std::abs(got - unrounded) - format.spacing_at(std::nextafter(got, unrounded)) / 2;
}

// A code is right if some value within the bound of the unrounded reference rounds to it.
Errors compare_codes(const ReferenceBlock& block, const HostTensor& output,
                     const std::optional<Tolerance>& tolerance, Mismatches& mismatches) {
  const NumberFormat& format = format_of(output.type.dtype);
  const std::span<const double> values = values_in(block, output);
  Errors errors;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double got = values[i];
    const double expected = format.quantise(block.values[i]);
    if (got == expected) continue;
    const double error = std::isnan(got) ? kInfinity : std::abs(got - expected);
    const double bound = tolerance ? tolerance->absolute + tolerance->relative * std::abs(expected)
                                   : format_of(Dtype::f32).roundoff * block.terms[i];
    const double distance = tolerance ? error : distance_to_code(got, block.values[i], format);
    const double ratio = bound > 0 && std::isfinite(distance) ? distance / bound : kInfinity;
    errors.include({error, error / std::max(std::abs(expected), format.smallest_normal), ratio});
    if (ratio <= 1) continue;
    mismatches.add({block.offsets[i], got, expected, bound, ratio,
                    is_poison(output, block.offsets[i]), block.values[i]});
  }
  return errors;
}

}  // namespace

Verdict verify(const Case& test, std::span<const HostTensor> tensors,
               const std::set<std::size_t>& ignored, RecordedReference* recorded) {
  Verdict verdict;
  std::vector<Mismatches> mismatches;
  for (const HostTensor& tensor : tensors) mismatches.emplace_back(tensor.type.shape);
  std::vector<std::int64_t> checked(tensors.size());

  std::mutex mutex;
  const auto judge = [&](const ReferenceBlock& block) {
    if (ignored.contains(block.tensor)) return;
    const HostTensor& output = tensors[block.tensor];
    Mismatches found(output.type.shape);
    const Errors errors = (is_code(output.type.dtype) ? compare_codes : compare)(
        block, output, test.tolerance, found);
    const std::scoped_lock lock(mutex);
    verdict.errors.include(errors);
    mismatches[block.tensor].include(found);
    checked[block.tensor] += std::ssize(block.offsets);
  };
  if (recorded != nullptr) {
    recorded->play(tensors, judge);
  } else {
    test.op->reference(test.problem, tensors, judge);
  }

  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const TensorInfo& info = test.op->tensors[i];
    if (info.role == Role::output && tensors[i].data() != nullptr && !ignored.contains(i) &&
        checked[i] != tensors[i].type.elements()) {
      fail<std::logic_error>("the reference gave {} of the {} elements of {}", checked[i],
                             tensors[i].type.elements(), info.name);
    }
    if (mismatches[i].empty()) continue;
    verdict.fault += (verdict.fault.empty() ? "" : "; also ") + mismatches[i].describe(info.name);
  }
  return verdict;
}

}  // namespace opbench
