#pragma once

#include "kernels/cuda/global_memory.cuh"
#include "kernels/cuda/pack.cuh"
#include "kernels/shape.hpp"

namespace opbench::cuda {

// An operator that reduces each slice of x to a Statistic (see reduce.cuh), then maps each element
// through an Epilogue made from it. The row kernels use only its five steps, so an operator with
// more tensors supplies those itself, as RowNormOp does.
template <class T, class StatisticType, class EpilogueType>
struct SliceOp {
  using Element = T;
  using Statistic = StatisticType;
  using Epilogue = EpilogueType;
  template <int Width>
  using Held = Pack<T, Width>;
  static constexpr int kMostVectors = kMaxRowVectors;
  static_assert(sizeof(Statistic) == kStatisticBytes);

  const T* x;
  T* y;
  void* workspace;

  __device__ void prepare() const {}

  template <int Width>
  __device__ Held<Width> load(RowPlace place, Eviction eviction) const {
    return load_global<Width>(place.in(x), eviction);
  }

  template <int Width>
  __device__ void absorb(Statistic& statistic, const Held<Width>& held, RowPlace /*place*/) const {
    statistic.absorb(widen(held));
  }

  // One thread of each row is its writer, for outputs that have a value a row.
  __device__ Epilogue conclude(const Statistic& statistic, std::int64_t /*row*/,
                               bool /*is_writer*/) const {
    return Epilogue(statistic);
  }

  template <int Width>
  __device__ void store(const Held<Width>& held, RowPlace place, const Epilogue& epilogue,
                        Eviction eviction) const {
    Floats<Width> values = widen(held);
#pragma unroll
    for (int i = 0; i < Width; ++i) values[i] = epilogue(values[i]);
    store_global(place.in(y), narrow<T>(values), eviction);
  }
};

}  // namespace opbench::cuda
