// Right row softmaxes for the CPU, in different styles.

#include <cfloat>
#include <cmath>
#include <numbers>

#include "row.hpp"

template <class T>
void sequential(const T* x, T* y, long rows, long cols) {
  for (long row = 0; row < rows; ++row) softmax_row(x + row * cols, y + row * cols, cols);
}

template <class T>
void online(const T* x, T* y, long rows, long cols) {
  for (; rows > 0; --rows, x += cols, y += cols) {
    float max = -FLT_MAX;
    float sum = 0;
    for (long i = 0; i < cols; ++i) {
      const float next = fmaxf(max, static_cast<float>(x[i]));
      sum = sum * expf(max - next) + expf(static_cast<float>(x[i]) - next);
      max = next;
    }
    for (long i = 0; i < cols; ++i)
      y[i] = static_cast<T>(expf(static_cast<float>(x[i]) - max) / sum);
  }
}

// Keeps its terms in the output, so in 16 bits they are rounded twice.
template <class T>
void base_two_in_place(const T* x, T* y, long rows, long cols) {
  constexpr float kLog2e = std::numbers::log2e_v<float>;
  for (; rows > 0; --rows, x += cols, y += cols) {
    float max = -INFINITY;
    for (long i = 0; i < cols; ++i) max = fmaxf(max, static_cast<float>(x[i]));
    float sum = 0;
    for (long i = 0; i < cols; ++i) {
      const float term = exp2f(static_cast<float>(x[i]) * kLog2e - max * kLog2e);
      y[i] = static_cast<T>(term);
      sum += term;
    }
    for (long i = 0; i < cols; ++i) y[i] = static_cast<T>(static_cast<float>(y[i]) * (1 / sum));
  }
}

extern "C" void softmax_f32(const float* x, float* y, int numel, int dim) {
  sequential(x, y, numel / dim, dim);
}
