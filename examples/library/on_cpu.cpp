#include <array>
#include <cstdio>

#include "kernels/cpu/row_norm.hpp"

int main() {
  const std::array<float, 4> x{1, 2, 3, 6};
  std::array<float, 4> y{};
  const opbench::RowNormProblem layer_norm{.rows = 1, .cols = 4, .eps = 0.5};
  opbench::cpu::row_norm(layer_norm, {.x = x.data(), .y = y.data()});
  std::printf("%g %g %g %g\n", y[0], y[1], y[2], y[3]);
}
