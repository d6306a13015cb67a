#pragma once

#include <cuda/std/array>

#include "kernels/cuda/moments.cuh"
#include "kernels/cuda/skewed_access.cuh"
#include "kernels/row_norm.hpp"

namespace opbench::cuda {

// Every row norm, as the row kernels see it. Rare options are branches; only the two that change
// the registers or the accesses of every element are compiled in.
template <class T, bool Adds, bool Skewed>
struct RowNormOp {
  using Element = T;
  using Statistic = Moments;
  static constexpr int kMostVectors = kNormVectors;

  // The inputs as they were read, so that no load is waited for until the statistic needs it.
  template <int Width>
  using Held = ::cuda::std::array<Pack<T, Width>, Adds ? 2 : 1>;

  struct Epilogue {
    float mean;
    float rstd;
  };

  const T* x;
  RowNormTensors tensors;
  RowNormProblem problem;
  void* workspace;

  // Or the first rows would wait for memory a second time, after their statistic.
  __device__ void prepare() const {
    const std::int64_t bytes =
        problem.cols * (problem.parameter_dtype == Dtype::f32 ? sizeof(float) : sizeof(T));
    prefetch(tensors.gamma, bytes);
    prefetch(tensors.beta, bytes);
  }

  template <int Width>
  __device__ Held<Width> load(RowPlace place, Eviction eviction) const {
    Held<Width> held;
    held[0] = load_global<Width>(place.in(x), eviction);
    if constexpr (Adds && Skewed)
      held[1] = read<T, Width>(tensors.addend, place.offset(), elements());
    if constexpr (Adds && !Skewed)
      held[1] = load_global<Width>(place.in(static_cast<const T*>(tensors.addend)), eviction);
    return held;
  }

  template <int Width>
  __device__ void absorb(Moments& moments, const Held<Width>& held, RowPlace place) const {
    moments.absorb(sum_of<Width>(held, place), problem.centred);
  }

  __device__ Epilogue conclude(const Moments& moments, std::int64_t row, bool is_writer) const {
    const float rstd = rsqrtf(moments.squares / static_cast<float>(problem.cols) + problem.eps);
    if (is_writer && tensors.mean != nullptr)
      tensors.mean[row] = isfinite(moments.mean) ? moments.mean : NAN;
    if (is_writer && tensors.rstd != nullptr) tensors.rstd[row] = rstd;
    return {moments.mean, rstd};
  }

  template <int Width>
  __device__ void store(const Held<Width>& held, RowPlace place, const Epilogue& row,
                        Eviction eviction) const {
    Floats<Width> y = sum_of<Width>(held, place);
    if (Adds && tensors.sum != nullptr) write<T>(tensors.sum, place.offset(), y, eviction);
    for_each(y, [&](float& value, int) { value = (value - row.mean) * row.rstd; });
    if (tensors.gamma != nullptr) {
      const Floats<Width> gamma = parameter<Width>(tensors.gamma, place.column());
      for_each(y, [&](float& value, int i) { value *= gamma[i]; });
    }
    if (tensors.beta != nullptr) {
      const Floats<Width> beta = parameter<Width>(tensors.beta, place.column());
      for_each(y, [&](float& value, int i) { value += beta[i]; });
    }
    write<T>(tensors.y, place.offset(), y, eviction);
    if (Adds && sizeof(T) == 2 && tensors.y_f32 != nullptr)
      write<float>(tensors.y_f32, place.offset(), y, eviction);
  }

 private:
  __device__ std::int64_t elements() const { return problem.rows * problem.cols; }

  template <std::size_t Width, class Visit>
  __device__ static void for_each(::cuda::std::array<float, Width>& values, Visit visit) {
#pragma unroll
    for (std::size_t i = 0; i < Width; ++i) visit(values[i], i);
  }

  // Through L1, where every row finds the parameters.
  template <class U, int Width>
  __device__ static Pack<U, Width> read(const void* tensor, std::int64_t offset,
                                        std::int64_t length) {
    const U* data = static_cast<const U*>(tensor);
    if constexpr (Skewed && Width > 1) {
      return load_skewed(data + offset, data + length);
    } else {
      return load_pack<Width>(data + offset);
    }
  }

  template <class U, std::size_t Width>
  __device__ static void write(void* tensor, std::int64_t offset,
                               const ::cuda::std::array<float, Width>& values, Eviction eviction) {
    constexpr int kStep = Width == 1 ? 1 : kVectorElements<U>;
#pragma unroll
    for (std::size_t first = 0; first < Width; first += kStep) {
      Floats<kStep> part;
      for_each(part, [&](float& value, int i) { value = values[first + i]; });
      U* to = static_cast<U*>(tensor) + offset + first;
      if constexpr (Skewed && Width > 1) {
        store_skewed(to, narrow<U>(part), eviction);
      } else {
        store_global(to, narrow<U>(part), eviction);
      }
    }
  }

  template <int Width>
  __device__ Floats<Width> parameter(const void* tensor, std::int64_t column) const {
    if (sizeof(T) == 4 || problem.parameter_dtype != Dtype::f32)
      return widen(read<T, Width>(tensor, column, problem.cols));
    constexpr int kStep = Width == 1 ? 1 : kVectorElements<float>;
    Floats<Width> values;
#pragma unroll
    for (int first = 0; first < Width; first += kStep) {
      Floats<kStep> part = widen(read<float, kStep>(tensor, column + first, problem.cols));
      for_each(part, [&](float& value, int i) { values[first + i] = value; });
    }
    return values;
  }

  template <int Width>
  __device__ Floats<Width> sum_of(const Held<Width>& held, RowPlace place) const {
    Floats<Width> s = widen(held[0]);
    if constexpr (Adds) {
      const Floats<Width> addend = widen(held[1]);
      for_each(s, [&](float& value, int i) { value = problem.alpha * value + addend[i]; });
      if (tensors.bias == nullptr) return s;
      const bool full = problem.full_bias;
      const Floats<Width> bias = widen(read<T, Width>(
          tensors.bias, full ? place.offset() : place.column(), full ? elements() : problem.cols));
      for_each(s, [&](float& value, int i) { value += bias[i]; });
    }
    return s;
  }
};

}  // namespace opbench::cuda
