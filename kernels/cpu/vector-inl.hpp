// Compiled once for each Highway target, hence the toggling guard.
#if defined(OPBENCH_CPU_VECTOR) == defined(HWY_TARGET_TOGGLE)
#ifdef OPBENCH_CPU_VECTOR
#undef OPBENCH_CPU_VECTOR
#else
#define OPBENCH_CPU_VECTOR
#endif

#include <hwy/highway.h>

#include <array>
#include <cstdint>

// For the lambdas of inner loops, which compilers otherwise leave as calls once they grow.
// Instrumenting all those copies would make a sanitised build very slow.
#ifdef __SANITIZE_ADDRESS__
#define OPBENCH_INLINED HWY_ATTR
#else
#define OPBENCH_INLINED HWY_ATTR __attribute__((always_inline))
#endif

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::CappedTag<float, 16>;
using IntTag = hn::RebindToSigned<FloatTag>;
using Floats = hn::Vec<FloatTag>;
using Ints = hn::Vec<IntTag>;

inline constexpr FloatTag kFloats;
inline constexpr IntTag kInts;
inline constexpr std::int64_t kLanes = hn::MaxLanes(kFloats);

HWY_INLINE Floats splat(float value) { return hn::Set(kFloats, value); }
HWY_INLINE Ints splat_bits(std::int32_t value) { return hn::Set(kInts, value); }
HWY_INLINE Ints as_bits(Floats value) { return hn::BitCast(kInts, value); }
HWY_INLINE Floats from_bits(Ints bits) { return hn::BitCast(kFloats, bits); }

// Long chains of arithmetic run at full speed only beside independent ones.
inline constexpr std::int64_t kBatchSize = 4;
using Batch = std::array<Floats, kBatchSize>;

// Calls make(0), make(1) and so on, in that order.
template <class Make>
HWY_INLINE Batch make_batch(const Make& make) {
  return {make(0), make(1), make(2), make(3)};
}

template <Floats (*Combine)(Floats, Floats)>
HWY_INLINE Floats combine_batch(const Batch& batch) {
  return Combine(Combine(batch[0], batch[1]), Combine(batch[2], batch[3]));
}

// Uninitialised room for vectors.
template <std::int64_t Count>
struct VectorArray {
  [[nodiscard]] HWY_INLINE Floats get(std::int64_t index) const {
    return hn::Load(kFloats, lanes.data() + index * kLanes);
  }

  HWY_INLINE void set(std::int64_t index, Floats value) {
    hn::Store(value, kFloats, lanes.data() + index * kLanes);
  }

  alignas(64) std::array<float, Count * kLanes> lanes;
};

}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
