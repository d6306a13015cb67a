// Compiled once for each Highway target, hence the toggling guard.
#if defined(OPBENCH_CPU_MOMENTS) == defined(HWY_TARGET_TOGGLE)
#ifdef OPBENCH_CPU_MOMENTS
#undef OPBENCH_CPU_MOMENTS
#else
#define OPBENCH_CPU_MOMENTS
#endif

// Statistics of a run, whose vectors come from a Cursor or the like.

#include "kernels/cpu/sum-inl.hpp"
#include "kernels/cpu/untyped-inl.hpp"
#include "kernels/moments.hpp"

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {

HWY_INLINE float sum_of_lanes(Floats values) {
  return hn::GetLane(hn::SumOfLanes(kFloats, values));
}

// The vector with zeros past `available` lanes.
HWY_INLINE Floats first_lanes(Floats values, std::int64_t available) {
  return available >= kLanes ? values : hn::IfThenElseZero(hn::FirstN(kFloats, available), values);
}

// Of term(i, available), the vector at each place i.
template <class Term>
HWY_INLINE Floats lane_sums(std::int64_t count, const Term& term) {
  std::int64_t i = 0;
  Floats total = splat(0);
  if (count >= kBatchSize * kLanes) {
    total = combine_batch<add>(plain_sums(count / (kBatchSize * kLanes), [&]() OPBENCH_INLINED {
      return make_batch([&](int) OPBENCH_INLINED { return term((i += kLanes) - kLanes, kLanes); });
    }));
  }
  for_each_vector(count - i, [&](std::int64_t at, std::int64_t available) OPBENCH_INLINED {
    total = add(total, first_lanes(term(i + at, available), available));
  });
  return total;
}

template <class Term>
HWY_INLINE float sum_over(std::int64_t count, const Term& term) {
  return sum_of_lanes(lane_sums(count, term));
}

template <class Values>
HWY_INLINE Floats lane_squares(const Values& values, std::int64_t count, float mean) {
  return lane_sums(count, [&](std::int64_t i, std::int64_t available) OPBENCH_INLINED {
    const Floats distance = hn::Sub(values(i, available), splat(mean));
    return hn::Mul(distance, distance);
  });
}

// Two passes. Without `centred`, the mean is 0.
template <class Values>
HWY_INLINE RunningMoments<double> moments_of(const Values& values, std::int64_t count,
                                             bool centred) {
  const auto size = static_cast<float>(count);
  const float mean = centred ? sum_over(count, values) / size : 0;
  return {size, mean, sum_of_lanes(lane_squares(values, count, mean))};
}

}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
