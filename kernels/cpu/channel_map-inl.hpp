// Compiled once for each Highway target, hence the toggling guard.
#if defined(OPBENCH_CPU_CHANNEL_MAP) == defined(HWY_TARGET_TOGGLE)
#ifdef OPBENCH_CPU_CHANNEL_MAP
#undef OPBENCH_CPU_CHANNEL_MAP
#else
#define OPBENCH_CPU_CHANNEL_MAP
#endif

// What every walk of a channel operator shares: kernels/channel_steps.hpp on vectors.

#include "kernels/cpu/channel_tasks.hpp"
#include "kernels/cpu/exp-inl.hpp"
#include "kernels/cpu/moments-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {

using std::int64_t;

struct Scalars {
  static float get(const void* tensor, Dtype dtype, std::int64_t at) {
    if (dtype == Dtype::f32) return static_cast<const float*>(tensor)[at];
    const HalfBits bits = hn::Set(kHalfBits, static_cast<const std::uint16_t*>(tensor)[at]);
    return hn::GetLane(dtype == Dtype::f16 ? F16::widen(bits) : Bf16::widen(bits));
  }

  static void set(void* tensor, Dtype dtype, std::int64_t at, float value) {
    if (dtype == Dtype::f32) {
      static_cast<float*>(tensor)[at] = value;
    } else {
      write_run(std::array<float, kLanes>{value}.data(), 1, tensor, dtype, at);
    }
  }
};

template <class Steps>
void join(ChannelSums& sums, const ChannelSums& more, double weight = 1) {
  if (!Steps::kIsGradient) return sums.join(more);
  sums.mean += weight * more.mean;
  sums.squares += weight * more.squares;
}

// `index` counts the piece's slices.
template <class Steps>
HWY_INLINE SliceResult conclude(const Steps& steps, const ChannelPiece& piece, int64_t index,
                                int64_t slice) {
  const ChannelSums sums = steps.problem.reduces() ? piece.sums[index] : ChannelSums{};
  return steps.conclude(static_cast<float>(sums.mean), static_cast<float>(sums.squares), slice,
                        piece.is_first_part);
}

struct VectorCoefficients {
  Floats centre;
  Floats slope;
  Floats shift;
  Floats gain;
};

// The y of a log_softmax is never positive, but a caller's may be.
HWY_INLINE Floats exp_of_any(Floats x) {
  const Floats small = exp_nonpositive(hn::Neg(hn::Abs(x)));
  const auto is_positive = hn::Gt(x, splat(0));
  if (HWY_LIKELY(hn::AllFalse(kFloats, is_positive))) return small;
  return hn::IfThenElse(is_positive, hn::Div(splat(1), small), small);
}

// Equal runs of the tensors.
struct Block {
  int64_t offset;
  int64_t width;
  int64_t rows = 1;
  int64_t pitch = 0;
  int64_t ahead = kUsualLookahead;
};

// Writes the result by the formula of Coefficients. by(i) gives those of the vector at column i.
template <class Steps, class By>
HWY_NOINLINE void map_block(const Steps& steps, const Block& given, const By by) {
  if (steps.tensors.result == nullptr) return;
  // A copy, which no store can alias. The caller's copy would stall behind all earlier stores.
  const Block block = given;
  const bool streams = is_worth_streaming(steps.problem.layout.elements(), steps.problem.dtype);
  const auto map = [&]<class Storage>(Storage, const auto& formula) OPBENCH_INLINED {
    const Cursor<Storage> x(steps.tensors.x, block.offset, block.ahead);
    const Cursor<Storage> dy(Steps::kIsGradient ? steps.tensors.dy : steps.tensors.x, block.offset,
                             block.ahead);
    const auto result = Cursor<Storage>(steps.tensors.result, block.offset, block.ahead)
                            .streaming_if(streams, block.width | block.pitch);
    for (int64_t row = 0; row < block.rows; ++row) {
      for_each_vector(block.width, [&](int64_t i, int64_t available) OPBENCH_INLINED {
        const int64_t at = row * block.pitch + i;
        result.write(
            formula(by(i), x(at, available), Steps::kIsGradient ? dy(at, available) : splat(0)), at,
            available);
      });
    }
  };
  const auto line = [](const VectorCoefficients& of, Floats x, Floats /*dy*/) OPBENCH_INLINED {
    return hn::MulAdd(hn::Sub(x, of.centre), of.slope, of.shift);
  };
  if constexpr (!Steps::kIsGradient) {
    with_readable_storage(steps.problem.dtype,
                          [&](auto storage) OPBENCH_INLINED { map(storage, line); });
  } else {
    const Operand operand = steps.operand();
    with_float_storage(steps.problem.dtype, [&](auto storage) OPBENCH_INLINED {
      if (steps.problem.step == ChannelStep::softmax_gradient) {
        return map(storage, [](const auto& of, Floats y, Floats dy)
                                OPBENCH_INLINED { return hn::Mul(y, add(dy, of.slope)); });
      }
      map(storage, [&](const auto& of, Floats x, Floats dy) OPBENCH_INLINED {
        if (operand != Operand::x) x = operand == Operand::zero ? splat(0) : exp_of_any(x);
        return hn::MulAdd(of.gain, dy, line(of, x, dy));
      });
    });
  }
}

// A softmax's coefficients, from each column's sum.
struct SoftmaxSums {
  const float* sums;
  HWY_INLINE VectorCoefficients operator()(int64_t i) const {
    return {splat(0), hn::Neg(get(sums + i)), splat(0), splat(1)};
  }
};

}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
