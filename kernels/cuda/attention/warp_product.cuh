#pragma once

// One warp's products on tensor cores: 16 rows by 8 columns. An f32 value is two TF32 parts, which
// have its range, and its product is three of theirs.

#include "kernels/cuda/attention/fragments.cuh"

namespace opbench::cuda {

template <class T, int Words>
struct Fragment {
  using Bits = ::cuda::std::array<std::uint32_t, Words>;
  Bits high;
  Bits low;  // only for f32

  Fragment() = default;
  __device__ explicit Fragment(const Bits& words) : high(words) {
    if constexpr (sizeof(T) == 4) {
      for_count<Words>([&](int i) {
        // Tensor cores ignore the last 13 bits. Rounding one side is enough to keep the product of
        // the two low parts, which is left out, from always having one sign.
        if (Words == 4) high[i] += 0x1000;
        low[i] =
            __float_as_uint(__uint_as_float(words[i]) - __uint_as_float(high[i] & 0xffffe000U));
      });
    }
  }
};

#define OPBENCH_MMA(shape_and_types)                                         \
  asm("mma.sync.aligned." shape_and_types                                    \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])           \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

template <class T, class A, class B>
// NOLINTNEXTLINE(readability-non-const-parameter): the instruction writes them
__device__ void multiply_add(float* sums, const A& a, const B& b) {
  if constexpr (std::is_same_v<T, float>) {
    OPBENCH_MMA("m16n8k8.row.col.f32.tf32.tf32");
  } else if constexpr (std::is_same_v<T, __half>) {
    OPBENCH_MMA("m16n8k16.row.col.f32.f16.f16");
  } else {
    OPBENCH_MMA("m16n8k16.row.col.f32.bf16.bf16");
  }
}

#undef OPBENCH_MMA

// Adds a few products to four sums.
template <class T, int Count>
__device__ void add_products(float* sums, const Fragment<T, 4> (&left)[Count],
                             const Fragment<T, 2> (&right)[Count]) {
  if constexpr (sizeof(T) == 2) {
    for_count<Count>([&](int i) { multiply_add<T>(sums, left[i].high, right[i].high); });
  } else {
    // Tensor cores cut off what they cannot keep, so their sums are kept short, small terms first.
    float part[4]{};
    for_count<Count>([&](int i) {
      multiply_add<T>(part, left[i].low, right[i].high);
      multiply_add<T>(part, left[i].high, right[i].low);
    });
    for_count<Count>([&](int i) { multiply_add<T>(part, left[i].high, right[i].high); });
    for_count<4>([&](int i) { sums[i] += part[i]; });
  }
}

// From a vector's worth of weights, as a product left them.
template <class T>
__device__ Fragment<T, 4> weights_fragment(const float* weights) {
  const Vector<T> vector = narrow<T>(slice<kVectorElements<T>>(weights, 0));
  const auto& w = vector.words;
  if constexpr (sizeof(T) == 4) return Fragment<T, 4>({w[0], w[2], w[1], w[3]});
  return Fragment<T, 4>({w[0], w[1], w[2], w[3]});
}

// One element from each of the rows that go with those weights.
template <class T, int Width>
__device__ Fragment<T, 2> values_fragment(const Pack<T, Width>* rows, int element) {
  if constexpr (sizeof(T) == 4) {
    return Fragment<T, 2>({rows[0].words[element], rows[1].words[element]});
  } else {
    const auto pair = [&](int row) {
      return __byte_perm(rows[row].words[element / 2], rows[row + 1].words[element / 2],
                         element % 2 == 0 ? 0x5410 : 0x7632);
    };
    return Fragment<T, 2>({pair(0), pair(2)});
  }
}

}  // namespace opbench::cuda
