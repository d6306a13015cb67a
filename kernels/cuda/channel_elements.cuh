#pragma once

// What the two channel kernels share: how a thread reads, keeps, sums and writes a pack.

#include "kernels/channel_steps.hpp"
#include "kernels/cuda/channel_plan.hpp"
#include "kernels/cuda/global_memory.cuh"
#include "kernels/cuda/meeting.cuh"
#include "kernels/cuda/moments.cuh"
#include "kernels/cuda/parameter_sums.hpp"

namespace opbench::cuda {

// For tensors of T or f32.
template <class T>
struct Scalars {
  static constexpr bool kMayBeNarrow = sizeof(T) == 2;

  __device__ static float get(const void* tensor, Dtype dtype, std::int64_t at) {
    if constexpr (kMayBeNarrow) {
      if (dtype != Dtype::f32) return widen(load_pack<1>(static_cast<const T*>(tensor) + at))[0];
    }
    return static_cast<const float*>(tensor)[at];
  }

  __device__ static void set(void* tensor, Dtype dtype, std::int64_t at, float value) {
    if constexpr (kMayBeNarrow) {
      if (dtype != Dtype::f32)
        return store_pack(static_cast<T*>(tensor) + at, narrow<T>(filled<1>(value)));
    }
    static_cast<float*>(tensor)[at] = value;
  }
};

template <class T, template <class> class StepsOf>
struct ChannelOp {
  using Element = T;
  using Steps = StepsOf<Scalars<T>>;
  static constexpr bool kIsGradient = Steps::kIsGradient;
  static constexpr int kInputs = kIsGradient ? 2 : 1;
  using Statistic = std::conditional_t<kIsGradient, Sums<2>, Moments>;

  template <int Width>
  struct Inputs {
    Pack<T, Width> of[kInputs];  // x, then dy
  };

  Steps steps;
  ParameterSums parameter_sums;
  Prefetches prefetches;
  bool reduces;

  __device__ const T* input(int which) const {
    return static_cast<const T*>(which == 0 ? steps.tensors.x : steps.tensors.dy);
  }
  __device__ T* result() const { return static_cast<T*>(steps.tensors.result); }

  template <int Width>
  __device__ Inputs<Width> load(std::int64_t offset) const {
    Inputs<Width> inputs;
#pragma unroll
    for (int i = 0; i < kInputs; ++i) inputs.of[i] = load_pack<Width>(input(i) + offset);
    return inputs;
  }

  __device__ void prefetch_at(std::int64_t offset) const {
#pragma unroll
    for (int i = 0; i < kInputs; ++i) prefetch(input(i) + offset);
  }

  // Each thread has shared memory of its own, so no barrier is needed.
  template <int Width, int Packs, class Visit>
  __device__ static void with_kept(int hold_offset, int step, Inputs<Width> (&packs)[Packs],
                                   Visit visit) {
    auto* kept = reinterpret_cast<Pack<T, Width>*>(dynamic_shared_memory() + hold_offset) +
                 step * Packs * kInputs * blockDim.x + threadIdx.x;
#pragma unroll
    for (int i = 0; i < Packs * kInputs; ++i)
      visit(packs[i / kInputs].of[i % kInputs], kept[i * blockDim.x]);
  }

  __device__ SliceResult saved(std::int64_t slice) const {
    if constexpr (kIsGradient) return steps.saved(slice);
    return {};
  }

  __device__ float centre(std::int64_t slice) const {
    if constexpr (kIsGradient) return steps.centre(slice);
    return 0;
  }

  __device__ bool weighs_channels() const {
    if constexpr (kIsGradient) return steps.problem.weighs_channels();
    return false;
  }

  // A gradient's sums, for each of a pack's columns.
  template <int Width>
  __device__ static void absorb(Sums<2> (&sums)[Width], const Inputs<Width>& inputs,
                                const float (&centres)[Width]) {
    const Floats<Width> x = widen(inputs.of[0]);
    Floats<Width> dy = widen(inputs.of[kInputs - 1]);
    for_each(dy, [&](float value, int i) {
      sums[i].values[0] += value;
      sums[i].values[1] = fmaf(value, x[i] - centres[i], sums[i].values[1]);
    });
  }

  // Leaves one channel's sums for dgamma and dbeta.
  __device__ void publish(const Statistic& sums, std::int64_t part, std::int64_t channel,
                          float rstd) const {
    if constexpr (kIsGradient) {
      parameter_sums.put(ParameterSums::kGamma, part, channel, sums.values[1] * rstd);
      parameter_sums.put(ParameterSums::kBeta, part, channel, sums.values[0]);
    }
  }

  __device__ Statistic weighed(Statistic sums, std::int64_t channel) const {
    if constexpr (kIsGradient) {
      const float gamma = steps.gamma(channel);
      for_each(sums.values, [&](float& value, int) { value *= gamma; });
    }
    return sums;
  }

  __device__ SliceResult conclude(const Statistic& statistic, std::int64_t slice,
                                  bool is_writer) const {
    if constexpr (kIsGradient) {
      return steps.conclude(statistic.values[0], statistic.values[1], slice, is_writer);
    } else {
      return steps.conclude(statistic.mean, statistic.squares, slice, is_writer);
    }
  }

  // by(i) gives the coefficients of element i.
  template <int Width, class By>
  __device__ Pack<T, Width> map(const Inputs<Width>& inputs, By by) const {
    Floats<Width> x = widen(inputs.of[0]);
    const Floats<Width> dy = widen(inputs.of[kInputs - 1]);
    if constexpr (kIsGradient) {
      if (steps.problem.step == ChannelStep::softmax_gradient) {
        for_each(x,
                 [&](float& value, int i) { value = Steps::apply_softmax(by(i), value, dy[i]); });
        return narrow<T>(x);
      }
      if (steps.operand() != Operand::x) {
        const bool is_zero = steps.operand() == Operand::zero;
        for_each(x, [&](float& value, int) { value = is_zero ? 0 : __expf(value); });
      }
    }
    for_each(x, [&](float& value, int i) { value = Steps::apply(by(i), value, dy[i]); });
    return narrow<T>(x);
  }
};

}  // namespace opbench::cuda
