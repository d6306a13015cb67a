// Compiled once for each Highway target, hence the toggling guard.
#if defined(OPBENCH_CPU_CONVERT) == defined(HWY_TARGET_TOGGLE)
#ifdef OPBENCH_CPU_CONVERT
#undef OPBENCH_CPU_CONVERT
#else
#define OPBENCH_CPU_CONVERT
#endif

#include "kernels/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {

// Conversions between f32 and the bits of 16-bit floats, rounding to nearest even. Highway's own
// truncate bf16 in some versions, and mishandle f16 infinities and NaN where they are emulated.

using HalfBitsTag = hn::Rebind<std::uint16_t, FloatTag>;
using HalfBits = hn::Vec<HalfBitsTag>;
inline constexpr HalfBitsTag kHalfBits;

template <int Bits>
HWY_INLINE Ints shift_right_to_nearest_even(Ints value) {
  const Ints odd = hn::And(hn::ShiftRight<Bits>(value), splat_bits(1));
  return hn::ShiftRight<Bits>(hn::Add(hn::Add(value, splat_bits((1 << (Bits - 1)) - 1)), odd));
}

// The bits of a magnitude in a smaller float type, if it does not overflow that.
template <int MantissaBits, int Bias>
HWY_INLINE Ints narrow_magnitude(Floats magnitude) {
  const Ints normal = shift_right_to_nearest_even<23 - MantissaBits>(
      hn::Sub(as_bits(magnitude), splat_bits((127 - Bias) << 23)));
  // Floats just above this are spaced like the type's subnormals, so the addition does the
  // rounding.
  const Ints base = splat_bits((127 + 24 - Bias - MantissaBits) << 23);
  const Ints subnormal = hn::Sub(as_bits(hn::Add(magnitude, from_bits(base))), base);
  return hn::IfThenElse(hn::Lt(normal, splat_bits(1 << MantissaBits)), subnormal, normal);
}

struct Bf16 {
  static HWY_INLINE Floats widen(HalfBits bits) {
    return from_bits(hn::ShiftLeft<16>(hn::PromoteTo(kInts, bits)));
  }

  static HWY_INLINE HalfBits narrow(Floats value) {
    const Ints bits = as_bits(value);
    const Ints half = hn::IfThenElse(hn::TestBit(bits, splat_bits(0x10000)), splat_bits(0x8000),
                                     splat_bits(0x7FFF));
    // Rounding could carry out of a NaN's payload.
    const Floats rounded = hn::IfThenElse(hn::IsNaN(value), from_bits(splat_bits(0x7FC00000)),
                                          from_bits(hn::Add(bits, half)));
    return hn::TruncateTo(
        kHalfBits, hn::ShiftRight<16>(hn::BitCast(hn::RebindToUnsigned<FloatTag>(), rounded)));
  }
};

#if (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 && !defined(HWY_DISABLE_F16C)) || \
    (HWY_ARCH_ARM_A64 && HWY_TARGET == HWY_NEON)

struct F16 {
  using Tag = hn::Rebind<hwy::float16_t, FloatTag>;

  static HWY_INLINE Floats widen(HalfBits bits) {
    return hn::PromoteTo(kFloats, hn::BitCast(Tag(), bits));
  }

  static HWY_INLINE HalfBits narrow(Floats value) {
    return hn::BitCast(kHalfBits, hn::DemoteTo(Tag(), value));
  }
};

#else

struct F16 {
  static constexpr int kExtraMantissaBits = 13;
  static constexpr std::int32_t kExtraBias = (127 - 15) << 23;
  static constexpr std::int32_t kSign = 0x8000;
  static constexpr std::int32_t kMinNormal = 0x0400;
  static constexpr std::int32_t kInfinity = 0x7C00;
  static constexpr std::int32_t kNan = 0x7E00;

  static HWY_INLINE Floats widen(HalfBits bits) {
    const Ints wide = hn::PromoteTo(kInts, bits);
    const Ints magnitude = hn::And(wide, splat_bits(kSign - 1));
    const Ints bias = hn::IfThenElse(hn::Lt(magnitude, splat_bits(kInfinity)),
                                     splat_bits(kExtraBias), splat_bits(2 * kExtraBias));
    const Ints normal = hn::Add(hn::ShiftLeft<kExtraMantissaBits>(magnitude), bias);
    const Ints subnormal = as_bits(hn::Mul(hn::ConvertTo(kFloats, magnitude), splat(0x1p-24F)));
    const Ints result =
        hn::IfThenElse(hn::Lt(magnitude, splat_bits(kMinNormal)), subnormal, normal);
    return from_bits(hn::Or(result, hn::ShiftLeft<16>(hn::Xor(wide, magnitude))));
  }

  static HWY_INLINE HalfBits narrow(Floats value) {
    Ints result = hn::Min(narrow_magnitude<10, 15>(hn::Abs(value)), splat_bits(kInfinity));
    result = hn::IfThenElse(hn::RebindMask(kInts, hn::IsNaN(value)), splat_bits(kNan), result);
    const Ints sign = hn::And(hn::ShiftRight<16>(as_bits(value)), splat_bits(kSign));
    return hn::DemoteTo(kHalfBits, hn::Or(result, sign));
  }
};

#endif

}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
