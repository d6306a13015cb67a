#include <array>
#include <cstdio>

#include "kernels/cuda/check.hpp"
#include "kernels/cuda/softmax.hpp"

int main() try {
  using opbench::cuda::check;
  std::array<float, 4> values{0, 0, 0, 0};
  // Construction plans the launch. Calls neither allocate nor wait.
  const opbench::cuda::Softmax softmax({.view = {.outer = 1, .dim = 4, .inner = 1}});

  void* x = nullptr;
  void* y = nullptr;
  void* workspace = nullptr;
  check(cudaMalloc(&x, sizeof(values)), "allocating x");
  check(cudaMalloc(&y, sizeof(values)), "allocating y");
  check(cudaMalloc(&workspace, softmax.workspace_bytes()), "allocating the workspace");
  check(cudaMemcpy(x, values.data(), sizeof(values), cudaMemcpyDefault), "copying x");
  softmax(x, y, workspace, nullptr);
  check(cudaMemcpy(values.data(), y, sizeof(values), cudaMemcpyDefault), "copying y");
  std::printf("%g %g %g %g\n", values[0], values[1], values[2], values[3]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
