#pragma once

#include "kernels/cuda/global_memory.cuh"
#include "kernels/cuda/pack.cuh"
#include "kernels/shape.hpp"

namespace opbench::cuda {

// An operator as the kernels see it: read x (the prologue), reduce each slice to a Statistic (see
// reduce.cuh), then map each element through an Epilogue made from that statistic.
template <class T, class StatisticType, class EpilogueType>
struct SliceOp {
  using Element = T;
  using Statistic = StatisticType;
  using Epilogue = EpilogueType;
  static_assert(sizeof(Statistic) == kStatisticBytes);

  const T* x;
  T* y;
  void* workspace;
};

template <class T, int Width, class Epilogue>
__device__ Pack<T, Width> finish(const Pack<T, Width>& pack, const Epilogue& epilogue) {
  Floats<Width> values = widen(pack);
#pragma unroll
  for (int i = 0; i < Width; ++i) values[i] = epilogue(values[i]);
  return narrow<T>(values);
}

}  // namespace opbench::cuda
