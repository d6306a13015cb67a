#pragma once

#include <cuda_runtime_api.h>

#include <stdexcept>
#include <string>

namespace opbench::cuda {

inline void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  throw std::runtime_error(std::string(action) + ": " + cudaGetErrorString(status));
}

}  // namespace opbench::cuda
