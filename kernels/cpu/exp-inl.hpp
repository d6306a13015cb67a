// Compiled once for each Highway target, hence the toggling guard.
#if defined(OPBENCH_CPU_EXP) == defined(HWY_TARGET_TOGGLE)
#ifdef OPBENCH_CPU_EXP
#undef OPBENCH_CPU_EXP
#else
#define OPBENCH_CPU_EXP
#endif

#include <numbers>

#include "kernels/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {

// exp(x) for x <= 0, as 2^n * exp(r) with |r| <= ln(2) / 2. NaN stays NaN. Results in
// the subnormal range, where many processors are slow, become zero without passing through it.
HWY_INLINE Floats exp_nonpositive(Floats x) {
  constexpr float kSmallestArgument = -87.33654F;  // of the smallest normal number
  // Adding this rounds to an integer n, and leaves the exponent field of 2^n in the low bits.
  constexpr float kRounder = 0x1.8p23F + 127;
  // The high part is short, so that its product with n is exact even without FMA.
  constexpr float kLn2High = 45426.0F / 65536;
  constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);
  // (exp(r) - 1) / r, highest power first, fitted for the least relative error in exp(r).
  constexpr std::array kCoefficients = {0.00829028897F, 0.0418981202F, 0.166676372F, 0.499991477F,
                                        0.999999702F};

  const Floats rounded = hn::MulAdd(x, splat(std::numbers::log2e_v<float>), splat(kRounder));
  const Floats n = hn::Sub(rounded, splat(kRounder));
  const Floats r = hn::NegMulAdd(n, splat(kLn2Low), hn::NegMulAdd(n, splat(kLn2High), x));

  Floats series = splat(kCoefficients[0]);
  for (std::size_t i = 1; i < kCoefficients.size(); ++i) {
    series = hn::MulAdd(series, r, splat(kCoefficients[i]));
  }
  series = hn::MulAdd(series, r, splat(1.0F));

  const auto vanishes = hn::Lt(x, splat(kSmallestArgument));
  const Floats power = from_bits(hn::ShiftLeft<23>(as_bits(rounded)));
  return hn::Mul(hn::IfThenZeroElse(vanishes, series), hn::IfThenZeroElse(vanishes, power));
}

}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
