#pragma once

#include <cmath>

#ifndef __CUDACC__
#define ANYWHERE inline
#else
#define ANYWHERE __host__ __device__ inline
#endif

template <class T>
ANYWHERE void normalise(const T* x, T* y, long cols, float max) {
  float sum = 0;
  for (long i = 0; i < cols; ++i) sum += expf(static_cast<float>(x[i]) - max);
  for (long i = 0; i < cols; ++i) y[i] = static_cast<T>(expf(static_cast<float>(x[i]) - max) / sum);
}

template <class T>
ANYWHERE void softmax_row(const T* x, T* y, long cols) {
  float max = -INFINITY;
  for (long i = 0; i < cols; ++i) max = fmaxf(max, static_cast<float>(x[i]));
  normalise(x, y, cols, max);
}
