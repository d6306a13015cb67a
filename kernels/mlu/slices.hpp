#pragma once

// Vector work on slices in NRAM.

#include "kernels/mlu/dialect.hpp"
#include "kernels/mlu/walk.hpp"

namespace opbench::mlu::OPBENCH_MLU {

template <class T>
__mlu_func__ T least(T a, T b) {
  return a < b ? a : b;
}

// `length` rows of `count` floats. Each column is a slice.
struct Slices {
  float* data;
  int length;
  int count;
};

// Two numbers for each of some slices, such as their means and summed squares.
struct Statistics {
  float* first;
  float* second;
};

struct Sum {
  __mlu_func__ static void join(float* to, float* a, float* b, int count) {
    __bang_add(to, a, b, count);
  }
};

struct Maximum {
  __mlu_func__ static void join(float* to, float* a, float* b, int count) {
    __bang_maxequal(to, a, b, count);
  }
};

// A term says where it has left its values.
struct Itself {
  __mlu_func__ static float* of(float* /*to*/, float* from, int /*count*/) { return from; }
};

struct Square {
  __mlu_func__ static float* of(float* to, float* from, int count) {
    __bang_square(to, from, count);
    return to;
  }
};

struct Exponential {
  __mlu_func__ static float* of(float* to, float* from, int count) {
    __bang_mul_scalar(to, from, 1.44269504F, count);  // NOLINT(modernize-use-std-numbers): C++17
    __bang_pow2(to, to, count);
    return to;
  }
};

// Joins the terms of each slice into its element of `result`. Rows are folded in half again and
// again, which keeps the vectors long and a sum's error small.
template <class Fold, class Term>
__mlu_func__ void reduce_into(float* result, const Slices& slices, float* scratch) {
  const int count = slices.count;
  const int at_once = kScratchFloats / count;
  for (int first = 0; first < slices.length; first += at_once) {
    int rows = least(at_once, slices.length - first);
    float* values = Term::of(scratch, slices.data + first * count, rows * count);
    for (; rows > 1; rows /= 2) {
      if (rows % 2 == 1) Fold::join(result, result, values + (rows - 1) * count, count);
      Fold::join(scratch, values, values + rows / 2 * count, rows / 2 * count);
      values = scratch;
    }
    Fold::join(result, result, values, count);
  }
}

// These two take a number for each slice.
__mlu_func__ void subtract(const Slices& slices, float* each) {
  if (slices.count == 1) return __bang_sub_scalar(slices.data, slices.data, *each, slices.length);
  __bang_cycle_sub(slices.data, slices.data, each, slices.length * slices.count, slices.count);
}

__mlu_func__ void multiply(const Slices& slices, float* each) {
  if (slices.count == 1) return __bang_mul_scalar(slices.data, slices.data, *each, slices.length);
  __bang_cycle_mul(slices.data, slices.data, each, slices.length * slices.count, slices.count);
}

// Where a buffer of `capacity` floats is loaded. 16-bit data go in its upper half, to be widened in
// place.
__mlu_func__ void* landing(float* buffer, int capacity, Dtype dtype) {
  return dtype == Dtype::f32 ? buffer : buffer + capacity / 2;
}

__mlu_func__ void widen(float* buffer, int capacity, Dtype dtype, int count) {
  void* loaded = landing(buffer, capacity, dtype);
  if (dtype == Dtype::f16) __bang_half2float(buffer, static_cast<half*>(loaded), count);
#if !defined(__BANG_ARCH__) || __BANG_ARCH__ >= 592
  if (dtype == Dtype::bf16) __bang_bfloat162float(buffer, static_cast<bfloat16_t*>(loaded), count);
#endif
}

// `to` may be `from`.
__mlu_func__ void narrow(float* to, float* from, Dtype dtype, int count) {
  if (dtype == Dtype::f32 && to != from) __bang_mul_scalar(to, from, 1.0F, count);
  if (dtype == Dtype::f16) __bang_float2half_rn(reinterpret_cast<half*>(to), from, count);
#if !defined(__BANG_ARCH__) || __BANG_ARCH__ >= 592
  if (dtype == Dtype::bf16)
    __bang_float2bfloat16_rn(reinterpret_cast<bfloat16_t*>(to), from, count);
#endif
}

}  // namespace opbench::mlu::OPBENCH_MLU
