// Compiled once for each Highway target, hence the toggling guard.
#if defined(OPBENCH_CPU_ACROSS) == defined(HWY_TARGET_TOGGLE)
#ifdef OPBENCH_CPU_ACROSS
#undef OPBENCH_CPU_ACROSS
#else
#define OPBENCH_CPU_ACROSS
#endif

// Work across the lanes of as many vectors as a vector has lanes, which costs each of them far less
// than its own shuffles would.

#include <algorithm>

#include "kernels/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {

// The even lanes of both, and the odd. The lookup is left open, as the scalar target has neither.
template <class Vector>
HWY_INLINE std::array<Vector, 2> deal(Vector low, Vector high) {
  return {ConcatEven(kFloats, high, low), ConcatOdd(kFloats, high, low)};
}

// Lane i of the result combines all the lanes of vectors[first + i], for i below `count`.
template <Floats (*Combine)(Floats, Floats), std::int64_t Width = kLanes, class Vectors>
HWY_INLINE Floats combine_each(const Vectors& vectors, std::int64_t first, std::int64_t count) {
  if constexpr (Width == 1) {
    return vectors.get(first);
  } else {
    constexpr std::int64_t kHalf = Width / 2;
    const auto low = combine_each<Combine, kHalf>(vectors, first, count);
    const auto dealt = deal(
        low,
        count > kHalf ? combine_each<Combine, kHalf>(vectors, first + kHalf, count - kHalf) : low);
    return Combine(dealt[0], dealt[1]);
  }
}

// results[i] combines all the lanes of vector(i). It is written in whole vectors.
template <Floats (*Combine)(Floats, Floats), class Vector>
HWY_INLINE void combine_lanes(std::int64_t count, const Vector& vector, float* results) {
  for (std::int64_t first = 0; first < count; first += kLanes) {
    const std::int64_t some = std::min(kLanes, count - first);
    VectorArray<kLanes> vectors;
    for (std::int64_t i = 0; i < some; ++i) vectors.set(i, vector(first + i));
    hn::StoreU(combine_each<Combine>(vectors, 0, some), kFloats, results + first);
  }
}

template <std::int64_t Rounds = kLanes, class Vector>
HWY_INLINE void transpose(std::array<Vector, kLanes>& square) {
  if constexpr (Rounds > 1) {
    const std::array<Vector, kLanes> before = square;
#pragma GCC unroll 8
    for (std::int64_t i = 0; i < kLanes / 2; ++i) {
      const auto dealt = deal(before[2 * i], before[2 * i + 1]);
      square[i] = dealt[0];
      square[kLanes / 2 + i] = dealt[1];
    }
    transpose<Rounds / 2>(square);
  }
}

}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
