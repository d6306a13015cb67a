#pragma once

// One thread's walk down `Width` neighbouring columns of a tile in shared memory.

#include <cstdint>
#include <type_traits>

#include "kernels/cuda/slice_op.cuh"

namespace opbench::cuda {

template <class Op, int Width>
struct ColumnRun {
  using T = typename Op::Element;
  using Statistics = ::cuda::std::array<typename Op::Statistic, Width>;
  // Rows handled together: enough to hide latency and share one update of each statistic.
  static constexpr int kBatch = Width <= 2 ? 8 : 4;

  const T* from;
  int from_step;
  T* to;  // in y, or in the tile
  std::int64_t to_step;
  int count;
  std::uint64_t policy;
  bool staged;

  __device__ void add_to(Statistics& statistics) const {
    for_each_batch([&](int first, auto size) { absorb(read(first, size), statistics); });
  }

  __device__ void store(const Statistics& statistics) const {
    const auto epilogues = make_epilogues(statistics);
    for_each_batch([&](int first, auto size) { write(first, read(first, size), epilogues); });
  }

  // For whole slices. One that fits in a batch is read once, with no loop around it.
  template <int Size = 1>
  __device__ void add_and_store() const {
    Statistics statistics;
    if constexpr (Size > kBatch) {
      add_to(statistics);
      store(statistics);
    } else if (count == Size) {
      const auto batch = read(0, std::integral_constant<int, Size>{});
      absorb(batch, statistics);
      write(0, batch, make_epilogues(statistics));
    } else {
      add_and_store<Size + 1>();
    }
  }

 private:
  template <std::size_t Size>
  using Batch = ::cuda::std::array<Pack<T, Width>, Size>;
  using Epilogues = ::cuda::std::array<typename Op::Epilogue, Width>;

  template <int Size = kBatch, class Visit>
  __device__ void for_each_batch(Visit visit, int first = 0) const {
    constexpr std::integral_constant<int, Size> kSize;
    if constexpr (Size == kBatch) {
#pragma unroll 1
      for (; first + Size <= count; first += Size) visit(first, kSize);
    } else if (first + Size <= count) {
      visit(first, kSize);
      first += Size;
    }
    if constexpr (Size > 1) for_each_batch<Size / 2>(visit, first);
  }

  template <int Size>
  __device__ Batch<Size> read(int first, std::integral_constant<int, Size> /*size*/) const {
    Batch<Size> batch;
#pragma unroll
    for (int i = 0; i < Size; ++i) batch[i] = load_pack<Width>(from + (first + i) * from_step);
    return batch;
  }

  template <std::size_t Size>
  __device__ static void absorb(const Batch<Size>& batch, Statistics& statistics) {
#pragma unroll
    for (int column = 0; column < Width; ++column) {
      Floats<Size> values;
#pragma unroll
      for (int i = 0; i < static_cast<int>(Size); ++i) values[i] = widen(batch[i])[column];
      statistics[column].absorb(values);
    }
  }

  __device__ static Epilogues make_epilogues(const Statistics& statistics) {
    Epilogues epilogues;
#pragma unroll
    for (int i = 0; i < Width; ++i) epilogues[i] = typename Op::Epilogue(statistics[i]);
    return epilogues;
  }

  template <std::size_t Size>
  __device__ void write(int first, const Batch<Size>& batch, const Epilogues& epilogues) const {
    T* target = to + first * to_step;
#pragma unroll
    for (int i = 0; i < static_cast<int>(Size); ++i, target += to_step) {
      Floats<Width> values = widen(batch[i]);
#pragma unroll
      for (int column = 0; column < Width; ++column) {
        values[column] = epilogues[column](values[column]);
      }
      if constexpr (Width == kVectorElements<T>) {
        if (!staged) {
          store_vector(target, narrow<T>(values), policy);
          continue;
        }
      }
      store_pack(target, narrow<T>(values));
    }
  }
};

}  // namespace opbench::cuda
