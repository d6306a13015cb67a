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
HWY_INLINE Floats plain_sum(std::int64_t count, const Next& next) {
  Floats sum = splat(0.0F);
  for (std::int64_t i = 0; i < count; ++i) sum = add(sum, next());
  return sum;
}

// The sum of `count` calls of next(). Short blocks are added with Kahan's compensation, so the
// error does not grow with the count.
template <class Next>
HWY_INLINE Floats accurate_sum(std::int64_t count, const Next& next) {
  constexpr std::int64_t kBlock = 8;
  Floats sum = plain_sum(std::min(count, kBlock), next);
  Floats excess = splat(0.0F);
  for (std::int64_t left = count - kBlock; left > 0; left -= kBlock) {
    const Floats block = hn::Sub(plain_sum(std::min(left, kBlock), next), excess);
    const Floats larger = add(sum, block);
    excess = hn::Sub(hn::Sub(larger, sum), block);
    sum = larger;
  }
  return sum;
}

}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
