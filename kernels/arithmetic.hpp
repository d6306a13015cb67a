#pragma once

#ifdef __CUDACC__
#define OPBENCH_HOST_DEVICE __host__ __device__
#elif defined(__BANG__)
#include <bang.h>
#define OPBENCH_HOST_DEVICE __mlu_host__ __mlu_device__
#else
#define OPBENCH_HOST_DEVICE
#endif

namespace opbench {

template <class A, class B>
OPBENCH_HOST_DEVICE constexpr auto ceil_div(A value, B divisor) {
  return (value + divisor - 1) / divisor;
}

template <class A, class B>
OPBENCH_HOST_DEVICE constexpr auto round_up(A value, B multiple) {
  return ceil_div(value, multiple) * multiple;
}

// On a GPU it may be two roundings off, and needs no subroutine.
OPBENCH_HOST_DEVICE inline float quotient(float dividend, float divisor) {
#ifdef __CUDA_ARCH__
  asm("div.full.f32 %0, %0, %1;" : "+f"(dividend) : "f"(divisor));
  return dividend;
#else
  return dividend / divisor;
#endif
}

OPBENCH_HOST_DEVICE inline double quotient(double dividend, double divisor) {
  return dividend / divisor;
}

}  // namespace opbench
