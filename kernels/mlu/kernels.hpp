#pragma once

// The MLU kernels. Each call queues its launches and returns. They are built once by cncc and once
// for the simulator, each time into the namespace that OPBENCH_MLU names.

#include <cnrt.h>

#include "kernels/mlu/walk.hpp"

namespace opbench::mlu::OPBENCH_MLU {

struct SoftmaxArguments {
  Dtype dtype;
  bool is_log;
  const void* x;
  void* y;
};

// See kernels/row_norm.hpp. All but x and y may be null.
struct NormArguments {
  Dtype dtype;
  Dtype addend_dtype;
  Dtype parameter_dtype;
  bool centred;
  bool full_bias;
  float eps;
  float alpha;
  const void* x;
  const void* addend;
  const void* bias;
  const void* gamma;
  const void* beta;
  void* y;
  void* sum;
  float* mean;
  float* rstd;
};

void softmax(const SoftmaxArguments& arguments, const Walk& walk, void* workspace,
             cnrtQueue_t queue);
void row_norm(const NormArguments& arguments, const Walk& walk, void* workspace, cnrtQueue_t queue);

// Repeats a 16-bit pattern over `count` blocks, `stride` bytes apart.
void fill(void* start, std::uint64_t bytes, int count, std::uint64_t stride, std::uint16_t pattern,
          int cores, cnrtQueue_t queue);

}  // namespace opbench::mlu::OPBENCH_MLU
