#pragma once

// Moves a tile between global and shared memory in aligned vectors, whatever its own alignment:
// each element sits as far from a vector boundary in shared memory as it does in x.

#include <cstdint>

#include "kernels/cuda/global_memory.cuh"

namespace opbench::cuda {

// Division by multiplication, exact while dividend * divisor < 2^31.
struct Divisor {
  int value;
  std::uint32_t reciprocal;

  explicit Divisor(int divisor) : value(divisor), reciprocal(0x7fffffffU / divisor + 1) {}

  __device__ int quotient(int dividend) const { return __umulhi(2 * dividend, reciprocal); }
};

// `segments` runs of `length` elements. Whole rows of the tensor make a single run.
template <class T>
struct TileCopy {
  static constexpr int kVector = kVectorElements<T>;

  T* shared;  // on a vector boundary
  int shift;  // where the first element is in `shared`
  int segments;
  int length;
  int shared_pitch;
  std::int64_t global_pitch;
  Divisor vectors_per_segment;

  // Calls visit(shared index, global offset) for each vector that lies wholly inside a run, or,
  // with `Partial`, that touches one.
  template <bool Partial, class Visit>
  __device__ void for_each_vector(Visit visit) const {
    constexpr int kOverhang = Partial ? kVector - 1 : 0;
    if (segments == 1) {
      const int end = shift + length + kOverhang - kVector;
      const int skip = !Partial && shift > 0 ? 1 : 0;
#pragma unroll 2
      for (int at = (threadIdx.x + skip) * kVector; at <= end; at += blockDim.x * kVector) {
        visit(at, at - shift);
      }
      return;
    }
#pragma unroll 2
    for (int i = threadIdx.x; i < segments * vectors_per_segment.value; i += blockDim.x) {
      const int segment = vectors_per_segment.quotient(i);
      const int start = shift + segment * shared_pitch;
      const int column =
          (i - segment * vectors_per_segment.value) * kVector - (start & (kVector - 1));
      if (column >= -kOverhang && column + kVector <= length + kOverhang) {
        visit(start + column, segment * global_pitch + column);
      }
    }
  }

  // Likewise for each element that no whole vector covers.
  template <class Visit>
  __device__ void for_each_loose_element(Visit visit) const {
    for (int i = threadIdx.x; i < segments * 2 * kVector; i += blockDim.x) {
      const int segment = static_cast<unsigned>(i) / (2 * kVector);
      const int slot = i & (2 * kVector - 1);
      const int start = shift + segment * shared_pitch;
      const int head = -start & (kVector - 1);
      const int column = slot < head ? slot : slot + (max(length - head, 0) & -kVector);
      if (column < length) visit(start + column, segment * global_pitch + column);
    }
  }

  // Reading a neighbour's elements along with ours is free, but not at the tensor's two ends.
  __device__ void load(const T* x, bool may_overhang, std::uint64_t policy) const {
    const auto copy = [&](int at, std::int64_t from) {
      start_vector_copy(shared + at, x + from, policy);
    };
    if (may_overhang) {
      for_each_vector<true>(copy);
    } else {
      for_each_vector<false>(copy);
      for_each_loose_element([&](int at, std::int64_t from) { shared[at] = x[from]; });
    }
    wait_for_vector_copies();
    __syncthreads();
  }

  __device__ void store(T* y, bool aligned, std::uint64_t policy) const {
    __syncthreads();
    for_each_vector<false>([&](int at, std::int64_t to) {
      store_vector(y + to, load_pack<kVector>(shared + at), policy, aligned);
    });
    for_each_loose_element([&](int at, std::int64_t to) { y[to] = shared[at]; });
  }
};

}  // namespace opbench::cuda
