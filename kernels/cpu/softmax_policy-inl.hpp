// Compiled once for each Highway target, hence the toggling guard.
#if defined(OPBENCH_CPU_SOFTMAX_POLICY) == defined(HWY_TARGET_TOGGLE)
#ifdef OPBENCH_CPU_SOFTMAX_POLICY
#undef OPBENCH_CPU_SOFTMAX_POLICY
#else
#define OPBENCH_CPU_SOFTMAX_POLICY
#endif

#include <hwy/highway.h>
// The maths header needs the one above.
#include <hwy/contrib/math/math-inl.h>

#include <cmath>
#include <limits>

#include "kernels/cpu/exp-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {

// A statistic and an epilogue tell the reduction core what to compute for each slice:
//
//   pivot  = combine_pivots over every x, starting from kInitialPivot
//   sum    = the sum of term(x, pivot)
//   y      = output(x or its term, pivot, finish(sum))

// NaN needs no care in the maximum: it reaches the sum through its own term, as +inf does.
struct MaxAndExpSum {
  // Finite, so that a tile of only -inf has terms of zero and not exp(-inf - -inf).
  static constexpr float kInitialPivot = std::numeric_limits<float>::lowest();
  // Stands in unused lanes, and changes neither the pivot nor the sum.
  static constexpr float kPadding = -std::numeric_limits<float>::infinity();

  static HWY_INLINE Floats combine_pivots(Floats a, Floats b) { return hn::Max(a, b); }

  static HWY_INLINE Floats term(Floats x, Floats pivot) {
    return exp_nonpositive(hn::Sub(x, pivot));
  }

  // What a sum would have been with a later pivot.
  static double rebase(double sum, float pivot, float later_pivot) {
    if (pivot == later_pivot || sum == 0) return sum;
    return sum * std::exp(static_cast<double>(pivot) - later_pivot);
  }
};

struct SoftmaxEpilogue {
  static constexpr bool kTakesTerm = true;

  // A slice of only -inf sums to zero, and becomes 0 * inf = NaN.
  static HWY_INLINE Floats finish(Floats sum) { return hn::Div(splat(1.0F), sum); }

  static HWY_INLINE Floats output(Floats term, Floats /*pivot*/, Floats inverse_sum) {
    // Subnormal products are slow, so their terms are dropped first. Subtracting bits estimates
    // 2^-126 / inverse_sum with no division, from below so that no normal result is lost.
    const Ints smallest_term = hn::Sub(as_bits(splat(1.75F)), as_bits(inverse_sum));
    const auto vanishes = hn::Lt(term, from_bits(smallest_term));
    return hn::Mul(hn::IfThenZeroElse(vanishes, term), inverse_sum);
  }
};

struct LogSoftmaxEpilogue {
  static constexpr bool kTakesTerm = false;

  static HWY_INLINE Floats finish(Floats sum) {
    return hn::IfThenElse(hn::Gt(sum, splat(0.0F)), hn::Log(kFloats, sum), hn::NaN(kFloats));
  }

  static HWY_INLINE Floats output(Floats x, Floats pivot, Floats log_sum) {
    return hn::Sub(hn::Sub(x, pivot), log_sum);
  }
};

}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
