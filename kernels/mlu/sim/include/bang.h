#pragma once

// BANG C for a host compiler, as an MLU590. Every intrinsic checks its operands. Arithmetic is the
// host's, so it says nothing of a card's accuracy.

#include <bang_core.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <algorithm>
#include <type_traits>
#include <vector>

// NOLINTBEGIN(bugprone-reserved-identifier,modernize-*,performance-enum-size): the names are BANG
// C's
#define __BANG__ 1
#define __BANG_ARCH__ 592
#define __MLU_NRAM_SIZE__ 512
#define __MLU_SRAM_SIZE__ 2048
#define __MLU_WRAM_SIZE__ 512

// __nram__ and __mlu_shared__ are rewritten before the compiler sees them.
#define __mlu_global__
#define __mlu_entry__
#define __mlu_device__
#define __mlu_host__
#define __mlu_func__ inline
#define __mlu_const__ const

#define taskId (opbench_sim::position().task)
#define taskIdX (opbench_sim::position().task_in[0])
#define taskIdY (opbench_sim::position().task_in[1])
#define taskIdZ (opbench_sim::position().task_in[2])
#define taskDim (opbench_sim::position().tasks)
#define taskDimX (opbench_sim::position().grid[0])
#define taskDimY (opbench_sim::position().grid[1])
#define taskDimZ (opbench_sim::position().grid[2])
#define coreId (opbench_sim::position().core)
#define coreDim 4
#define clusterId (opbench_sim::position().cluster)
#define clusterDim (opbench_sim::position().clusters)
#define __bang_printf printf

using half = _Float16;

// The host's overloads are ambiguous for a half.
#define OPBENCH_SIM_OF_HALF(name) \
  inline float name(half x) { return name##f(x); }
OPBENCH_SIM_OF_HALF(sqrt)
OPBENCH_SIM_OF_HALF(exp)
OPBENCH_SIM_OF_HALF(log)
OPBENCH_SIM_OF_HALF(fabs)

struct bfloat16_t {
  uint16_t bits;

  bfloat16_t() = default;
  bfloat16_t(float value) {
    uint32_t word = 0;
    memcpy(&word, &value, 4);
    bits = isnan(value) ? 0x7fc0 : (word + 0x7fff + (word >> 16 & 1)) >> 16;
  }
  operator float() const {
    const uint32_t word = uint32_t{bits} << 16;
    float value = 0;
    memcpy(&value, &word, 4);
    return value;
  }
};

inline bool __is_mpu() { return coreId == opbench_sim::kMemoryCore; }
inline bool __is_ipu() { return !__is_mpu(); }

inline void __sync_io() { wait_for(opbench_sim::kIo); }
inline void __sync_move() { wait_for(opbench_sim::kMove); }
inline void __sync_compute() { wait_for(opbench_sim::kCompute); }
inline void __sync() { wait_for(opbench_sim::kAllPipelines); }
inline void __sync_io_move_compute() { __sync(); }
inline void __sync_cluster() { arrive(opbench_sim::Barrier::cluster); }
inline void __sync_all() { arrive(opbench_sim::Barrier::job); }
inline void __sync_all_ipu() { arrive(opbench_sim::Barrier::compute_cores); }

// Three times the Space that it is from, plus the one that it is to.
enum mluMemcpyDirection_t {
  GDRAM2GDRAM,
  GDRAM2NRAM,
  GDRAM2SRAM,
  NRAM2GDRAM,
  NRAM2NRAM,
  NRAM2SRAM,
  SRAM2GDRAM,
  SRAM2NRAM,
  SRAM2SRAM
};

#define OPBENCH_SIM_COPY(name, in_background)                                                   \
  inline void name(void* to, const void* from, int bytes, mluMemcpyDirection_t direction,       \
                   int to_stride = 0, int from_stride = 0, int last_segment = 0) {              \
    opbench_sim::copy(                                                                          \
        {to, from, bytes, opbench_sim::Space(direction % 3), opbench_sim::Space(direction / 3), \
         to_stride, from_stride, int64_t{last_segment} + 1},                                    \
        in_background);                                                                         \
  }
OPBENCH_SIM_COPY(__memcpy, false)
OPBENCH_SIM_COPY(__memcpy_async, true)

namespace opbench_sim {

// Arithmetic on 16-bit floats is done in f32 and rounded once.
template <class T>
using Wide = std::conditional_t<std::is_integral_v<T>, T, float>;

template <class T>
Wide<T> wide(T value) {
  return static_cast<Wide<T>>(value);
}

template <class T>
void reads(const char* name, const T* operand, int64_t count) {
  use(name, operand, count, sizeof(T), false);
}
template <class T>
void writes(const char* name, T* operand, int64_t count) {
  use(name, operand, count, sizeof(T), true);
}

template <class Function, class To, class... From>
void elementwise(const char* name, Function function, int count, To* to, const From*... from) {
  (reads(name, from, count), ...);
  writes(name, to, count);
  for (int i = 0; i < count; ++i) to[i] = static_cast<To>(function(wide(from[i])...));
}

template <class Function, class T>
void cycle(const char* name, Function function, T* to, const T* from, const T* segment, int count,
           int length) {
  require(length > 0 && count % length == 0, name, "the count must be a multiple of the segment's");
  reads(name, segment, length);
  reads(name, from, count);
  writes(name, to, count);
  for (int first = 0; first < count; first += length) {
    for (int i = 0; i < length; ++i)
      to[first + i] = static_cast<T>(function(wide(from[first + i]), wide(segment[i])));
  }
}

// By halves, as the hardware does not go from left to right either.
template <class Function, class T>
Wide<T> fold(Function function, const T* from, int count, int stride = 1) {
  if (count <= 1) return count == 1 ? wide(*from) : 0;
  return function(fold(function, from, count / 2, stride),
                  fold(function, from + count / 2 * stride, count - count / 2, stride));
}

template <class Function, class T>
void pool(const char* name, Function function, T* to, const T* from, int channels, int height,
          int width, int window_height, int window_width, int step_x, int step_y) {
  require(window_height > 0 && window_height <= height && window_width > 0 &&
              window_width <= width && step_x > 0 && step_y > 0,
          name, "the window must fit, and the strides be positive");
  const int rows = (height - window_height) / step_y + 1;
  const int columns = (width - window_width) / step_x + 1;
  reads(name, from, int64_t{channels} * height * width);
  writes(name, to, int64_t{channels} * rows * columns);
  std::vector<Wide<T>> of_rows(window_height);
  for (int at = 0; at < rows * columns * channels; ++at) {
    const int place = at / channels;
    const T* window = from +
                      (place / columns * step_y * width + place % columns * step_x) * channels +
                      at % channels;
    for (int row = 0; row < window_height; ++row)
      of_rows[row] = fold(function, window + row * width * channels, window_width, channels);
    to[at] = static_cast<T>(fold(function, of_rows.data(), window_height));
  }
}

inline constexpr auto kLarger = [](auto a, auto b) { return a > b ? a : b; };
inline constexpr auto kSmaller = [](auto a, auto b) { return a < b ? a : b; };

// One step further from or nearer to 0 where rounding to nearest went the other way.
inline half to_half(float value, bool may_grow, bool may_shrink) {
  half result = static_cast<half>(value);
  uint16_t bits = 0;
  memcpy(&bits, &result, 2);
  if (!may_grow && fabsf(result) > fabsf(value)) --bits;
  if (!may_shrink && fabsf(result) < fabsf(value)) ++bits;
  memcpy(&result, &bits, 2);
  return result;
}

}  // namespace opbench_sim

// NOLINTBEGIN(bugprone-macro-parentheses): To is a type
#define OPBENCH_SIM_UNARY(name, To, From, result)                                     \
  inline void name(To* to, const From* from, int count) {                             \
    opbench_sim::elementwise(#name, [](float x) { return result; }, count, to, from); \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define OPBENCH_SIM_FUNCTION(name, result) \
  OPBENCH_SIM_UNARY(name, float, float, result) OPBENCH_SIM_UNARY(name, half, half, result)
#define OPBENCH_SIM_BINARY(name, function)                      \
  template <class T>                                            \
  void name(T* to, const T* a, const T* b, int count) {         \
    opbench_sim::elementwise(#name, function, count, to, a, b); \
  }
#define OPBENCH_SIM_SCALAR(name, function)                                                    \
  template <class T, class Value>                                                             \
  void name(T* to, const T* from, Value value, int count) {                                   \
    const auto b = opbench_sim::wide(static_cast<T>(value));                                  \
    opbench_sim::elementwise(#name, [b](auto a) { return function(a, b); }, count, to, from); \
  }
#define OPBENCH_SIM_CYCLE(name, function)                                    \
  template <class T>                                                         \
  void name(T* to, const T* from, const T* segment, int count, int length) { \
    opbench_sim::cycle(#name, function, to, from, segment, count, length);   \
  }
#define OPBENCH_SIM_POOL(name, function)                    \
  template <class T, class... Sizes>                        \
  void name(T* to, const T* from, Sizes... sizes) {         \
    opbench_sim::pool(#name, function, to, from, sizes...); \
  }

OPBENCH_SIM_BINARY(__bang_add, std::plus<>())
OPBENCH_SIM_BINARY(__bang_sub, std::minus<>())
OPBENCH_SIM_BINARY(__bang_mul, std::multiplies<>())
OPBENCH_SIM_BINARY(__bang_div, std::divides<>())
OPBENCH_SIM_BINARY(__bang_maxequal, opbench_sim::kLarger)
OPBENCH_SIM_BINARY(__bang_minequal, opbench_sim::kSmaller)
OPBENCH_SIM_SCALAR(__bang_add_scalar, std::plus<>())
OPBENCH_SIM_SCALAR(__bang_sub_scalar, std::minus<>())
OPBENCH_SIM_SCALAR(__bang_mul_scalar, std::multiplies<>())
OPBENCH_SIM_SCALAR(__bang_add_const, std::plus<>())
OPBENCH_SIM_SCALAR(__bang_sub_const, std::minus<>())
OPBENCH_SIM_SCALAR(__bang_mul_const, std::multiplies<>())
OPBENCH_SIM_CYCLE(__bang_cycle_add, std::plus<>())
OPBENCH_SIM_CYCLE(__bang_cycle_sub, std::minus<>())
OPBENCH_SIM_CYCLE(__bang_cycle_mul, std::multiplies<>())
OPBENCH_SIM_CYCLE(__bang_cycle_maxequal, opbench_sim::kLarger)
OPBENCH_SIM_POOL(__bang_sumpool, std::plus<>())
OPBENCH_SIM_POOL(__bang_maxpool, opbench_sim::kLarger)

OPBENCH_SIM_FUNCTION(__bang_square, x* x)
OPBENCH_SIM_UNARY(__bang_pow2, float, float, exp2f(x))
OPBENCH_SIM_UNARY(__bang_recip, float, float, 1 / x)
OPBENCH_SIM_UNARY(__bang_sqrt, float, float, sqrtf(x))
OPBENCH_SIM_UNARY(__bang_rsqrt, float, float, 1 / sqrtf(x))
// On a card these are approximate. Outside its domain, each gives NaN here.
OPBENCH_SIM_FUNCTION(__bang_active_exp, expf(x))
OPBENCH_SIM_FUNCTION(__bang_active_exphp, expf(x))
OPBENCH_SIM_FUNCTION(__bang_active_exp_less_0, x <= 0 ? expf(x) : NAN)
OPBENCH_SIM_FUNCTION(__bang_active_recip, 1 / x)
OPBENCH_SIM_FUNCTION(__bang_active_reciphp, 1 / x)
OPBENCH_SIM_FUNCTION(__bang_active_recip_greater_1, x >= 1 ? 1 / x : NAN)
OPBENCH_SIM_FUNCTION(__bang_active_sqrt, sqrtf(x))
OPBENCH_SIM_FUNCTION(__bang_active_rsqrt, 1 / sqrtf(x))
OPBENCH_SIM_FUNCTION(__bang_active_log, logf(x))

OPBENCH_SIM_UNARY(__bang_half2float, float, half, x)
OPBENCH_SIM_UNARY(__bang_bfloat162float, float, bfloat16_t, x)
OPBENCH_SIM_UNARY(__bang_float2bfloat16_rn, bfloat16_t, float, x)
OPBENCH_SIM_UNARY(__bang_float2half_rn, half, float, x)
OPBENCH_SIM_UNARY(__bang_float2half_rd, half, float, x)
OPBENCH_SIM_UNARY(__bang_float2half_tz, half, float, opbench_sim::to_half(x, false, true))
OPBENCH_SIM_UNARY(__bang_float2half_dn, half, float, opbench_sim::to_half(x, x < 0, x > 0))
OPBENCH_SIM_UNARY(__bang_float2half_up, half, float, opbench_sim::to_half(x, x > 0, x < 0))

template <class T, class Value>
void __bang_write_value(T* to, int count, Value value) {
  opbench_sim::writes("__bang_write_value", to, count);
  std::fill_n(to, count, static_cast<T>(value));
}

template <class T>
void __bang_write_zero(T* to, int count) {
  __bang_write_value(to, count, 0.0F);
}

template <class T>
T __bang_sum(const T* from, int count) {
  opbench_sim::reads("__bang_sum", from, count);
  return static_cast<T>(opbench_sim::fold(std::plus<>(), from, count));
}

// Each 128 bytes have a sum of their own, in their first element. The others become 0.
template <class T>
void __bang_reduce_sum(T* to, const T* from, int count) {
  constexpr int kBlock = 128 / sizeof(T);
  opbench_sim::require(count % kBlock == 0, "__bang_reduce_sum",
                       "the size must be a multiple of 128 bytes");
  opbench_sim::reads("__bang_reduce_sum", from, count);
  opbench_sim::writes("__bang_reduce_sum", to, count);
  for (int first = 0; first < count; first += kBlock) {
    to[first] = static_cast<T>(opbench_sim::fold(std::plus<>(), from + first, kBlock));
    std::fill_n(to + first + 1, kBlock - 1, static_cast<T>(0.0F));
  }
}

// The largest, and then its index as 32 bits.
template <class T>
void __bang_argmax(T* to, const T* from, int count) {
  opbench_sim::require(count > 0, "__bang_argmax", "the count must be positive");
  opbench_sim::reads("__bang_argmax", from, count);
  opbench_sim::writes("__bang_argmax", to, 1 + 4 / sizeof(T));
  const uint32_t index = std::max_element(from, from + count) - from;
  to[0] = from[index];
  memcpy(static_cast<void*>(to + 1), &index, 4);
}

template <class T>
void __bang_max(T* to, const T* from, int count) {
  __bang_argmax(to, from, count);
}

template <class T>
void __bang_transpose(T* to, const T* from, int height, int width) {
  const int64_t count = int64_t{height} * width;
  opbench_sim::reads("__bang_transpose", from, count);
  opbench_sim::writes("__bang_transpose", to, count);
  opbench_sim::require(to >= from + count || from >= to + count, "__bang_transpose",
                       "its operands must not overlap");
  for (int row = 0; row < height; ++row) {
    for (int column = 0; column < width; ++column)
      to[column * height + row] = from[row * width + column];
  }
}
// NOLINTEND(bugprone-reserved-identifier,modernize-*,performance-enum-size)
