#pragma once

// Moves tiles between global and shared memory in aligned vectors, whatever their own alignment:
// each element sits as far from a vector boundary in shared memory as it does in x.

#include <algorithm>
#include <climits>
#include <cstdint>
#include <numeric>

#include "kernels/cuda/divisor.cuh"
#include "kernels/cuda/global_memory.cuh"

namespace opbench::cuda {

// How a block's threads spread over a strip. Rows a whole number of alignment periods apart are
// aligned alike, so a thread works out its place once and then only strides.
struct StripWalk {
  Divisor per_row{1};
  int places = 0;
  int step = 0;
  std::int64_t global_step = 0;
};

struct StripLayout {
  bool whole_rows;  // the tile is then one contiguous run
  int shared_pitch;
  std::int64_t global_pitch;
  StripWalk vectors;
  StripWalk loose_elements;

  StripLayout(const Tiles& tiles, int threads, std::int64_t inner, int vector)
      : whole_rows(tiles.contiguous()), shared_pitch(tiles.pitch), global_pitch(inner) {
    const int period = vector / static_cast<int>(std::gcd(inner, vector));
    const auto walk = [&](int per_row) -> StripWalk {
      const int rows_at_once = std::max(1, threads / per_row / period) * period;
      return {Divisor(per_row), std::min(tiles.rows, rows_at_once) * per_row,
              rows_at_once * shared_pitch, rows_at_once * inner};
    };
    if (whole_rows) {
      vectors.global_step = vectors.step = threads * vector;
      return;
    }
    vectors = walk(tiles.pitch == tiles.columns ? tiles.columns / vector
                                                : (tiles.columns + 2 * (vector - 1)) / vector);
    loose_elements = walk(2 * vector);
  }
};

// For tiles of `columns` columns whose first element is `shift` past a vector boundary.
template <class T>
class TileCopy {
 public:
  __device__ TileCopy(const StripLayout& strip, const T* first, int columns)
      : strip_(strip),
        shift_(misalignment(first)),
        columns_(columns),
        first_load_(strip.whole_rows ? run_place<true>(first) : vector_place<true>(threadIdx.x)) {}

  __device__ int shift() const { return shift_; }

  // Reads the neighbours' elements that share a vector with ours, but nothing from `x_end` on.
  __device__ void start_load(T* shared, const T* x, int rows, const T* x_end,
                             Eviction eviction) const {
    const auto base = static_cast<std::uint32_t>(__cvta_generic_to_shared(shared));
    const auto copy = [&](int at, const T* from) {
      start_vector_copy(base + at * sizeof(T), from, eviction);
    };
    const auto next = [this](int i) { return vector_place<true>(i); };
    if (x + rows * strip_.global_pitch + kVector <= x_end) {
      return walk<kUnroll>(strip_.vectors, first_load_, next, x, rows, copy);
    }
    walk<1>(strip_.vectors, first_load_, next, x, rows, [&](int at, const T* from) {
      if (from + kVector <= x_end) return copy(at, from);
#pragma unroll
      for (int i = 0; i < kVector - 1; ++i) {
        if (from + i < x_end) shared[at + i] = from[i];
      }
    });
  }

  __device__ void store(const T* shared, T* y, int rows, Eviction eviction) const {
    const auto vector = [this](int i) { return vector_place<false>(i); };
    walk<kUnroll>(
        strip_.vectors, strip_.whole_rows ? run_place<false>(y) : vector(threadIdx.x), vector, y,
        rows, [&](int at, T* to) { store_global(to, load_pack<kVector>(shared + at), eviction); });

    const auto put = [&](int at, T* to) { *to = shared[at]; };
    if (strip_.whole_rows) {
      const int length = rows * columns_;
      const int index = loose_column(threadIdx.x, shift_, length);
      if (index < length) put(shift_ + index, y + index);
      return;
    }
    const auto loose = [this](int i) {
      return place(strip_.loose_elements, i,
                   [this](int item, int start) { return loose_column(item, start, columns_); });
    };
    walk<kUnroll>(strip_.loose_elements, loose(threadIdx.x), loose, y, rows, put);
  }

 private:
  static constexpr int kVector = kVectorElements<T>;
  static constexpr int kUnroll = 4;

  // A thread's first item. It goes on while it is before shared[rows * pitch + limit].
  struct Place {
    int at;
    int limit;
    std::int64_t offset;
  };

  // The elements of a run that no whole vector covers: first those before the vectors.
  __device__ static int loose_column(int item, int start, int length) {
    const int head = -start & (kVector - 1);
    return item < head ? item : item + (max(length - head, 0) & -kVector);
  }

  // column_of(item, start) places an item in the row that begins at shared[start].
  template <class Column>
  __device__ Place place(const StripWalk& walk, int index, Column column_of) const {
    const auto [row, item] = walk.per_row.divide(index);
    const int start = shift_ + row * strip_.shared_pitch;
    const int column = column_of(item, start);
    const bool exists = column < columns_ && index < walk.places;
    return {exists ? start + column : INT_MAX, shift_ + column, row * strip_.global_pitch + column};
  }

  // Of the vectors that lie wholly inside a row or, with `Partial`, that touch one.
  template <bool Partial>
  __device__ Place vector_place(int index) const {
    return place(strip_.vectors, index, [this](int item, int start) {
      const int column = item * kVector - (start & (kVector - 1));
      return Partial || (column >= 0 && column + kVector <= columns_) ? column : columns_;
    });
  }

  // Warps start on cache lines; the threads that this puts before the run go round once.
  template <bool Partial>
  __device__ Place run_place(const T* global) const {
    const auto lead = static_cast<int>(reinterpret_cast<std::uintptr_t>(global) % kLineBytes);
    int at = (static_cast<int>(threadIdx.x) - lead / kVectorBytes) * kVector;
    if (at < (Partial ? 0 : shift_)) at += blockDim.x * kVector;
    return {at, shift_ - (Partial ? 0 : kVector - 1), at - shift_};
  }

  template <int Unroll, class Next, class Pointer, class Visit>
  __device__ void walk(const StripWalk& walk, Place place, Next next, Pointer global, int rows,
                       Visit visit) const {
#pragma unroll 1
    for (int index = threadIdx.x;; place = next(index)) {
      const int end = rows * strip_.shared_pitch + place.limit;
      Pointer item = global + place.offset;
      int at = place.at;
#pragma unroll 1
      while (Unroll > 1 && at < end - (Unroll - 1) * walk.step) {
#pragma unroll
        for (int i = 0; i < Unroll; ++i, at += walk.step, item += walk.global_step) visit(at, item);
      }
#pragma unroll 1
      for (; at < end; at += walk.step, item += walk.global_step) visit(at, item);
      index += blockDim.x;
      if (index >= walk.places) return;
    }
  }

  const StripLayout& strip_;
  int shift_;
  int columns_;
  Place first_load_;
};

}  // namespace opbench::cuda
