// A right softmax for the CPU, along any axis.
//
//   opbench softmax --shape 70x1200x24 --axis 1 --kernel examples/softmax.cpp
//       --call 'softmax(x, y, outer, dim, inner)'

#include <algorithm>
#include <cmath>
#include <cstdint>

template <class T>
void softmax(const T* x, T* y, std::int64_t outer, std::int64_t dim, std::int64_t inner) {
#pragma omp parallel for
  for (std::int64_t slice = 0; slice < outer * inner; ++slice) {
    const std::int64_t start = slice / inner * dim * inner + slice % inner;
    const auto at = [&](std::int64_t i) { return static_cast<float>(x[start + i * inner]); };
    float max = -INFINITY;
    for (std::int64_t i = 0; i < dim; ++i) max = std::max(max, at(i));
    double sum = 0;  // a float would lose the small terms of a very long slice
    for (std::int64_t i = 0; i < dim; ++i) sum += std::exp(at(i) - max);
    for (std::int64_t i = 0; i < dim; ++i) {
      y[start + i * inner] = static_cast<T>(static_cast<float>(std::exp(at(i) - max) / sum));
    }
  }
}
