// Compiled once for each Highway target, hence the toggling guard.
#if defined(OPBENCH_CPU_SUM) == defined(HWY_TARGET_TOGGLE)
#ifdef OPBENCH_CPU_SUM
#undef OPBENCH_CPU_SUM
#else
#define OPBENCH_CPU_SUM
#endif

#include <algorithm>

#include "kernels/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {

HWY_INLINE Floats add(Floats a, Floats b) { return hn::Add(a, b); }

template <class Next>
HWY_INLINE Batch plain_sums(std::int64_t count, const Next& next) {
  Batch sums = make_batch([](int) OPBENCH_INLINED { return splat(0.0F); });
  for (; count > 0; --count) {
    const Batch terms = next();
    sums = make_batch([&](int i) OPBENCH_INLINED { return add(sums[i], terms[i]); });
  }
  return sums;
}

// Adds up the batches from `count` calls of next(). Short blocks are joined with Kahan's
// compensation, so the error does not grow with the count.
template <class Next>
HWY_INLINE Batch accurate_sums(std::int64_t count, const Next& next) {
  constexpr std::int64_t kBlock = 8;
  Batch sums = plain_sums(std::min(count, kBlock), next);
  Batch excess = make_batch([](int) OPBENCH_INLINED { return splat(0.0F); });
  for (std::int64_t left = count - kBlock; left > 0; left -= kBlock) {
    const Batch block = plain_sums(std::min(left, kBlock), next);
    sums = make_batch([&](int i) OPBENCH_INLINED {
      const Floats addend = hn::Sub(block[i], excess[i]);
      const Floats sum = add(sums[i], addend);
      // An infinite sum must not turn into NaN.
      excess[i] = hn::IfThenElseZero(hn::IsFinite(sum), hn::Sub(hn::Sub(sum, sums[i]), addend));
      return sum;
    });
  }
  return sums;
}

}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
