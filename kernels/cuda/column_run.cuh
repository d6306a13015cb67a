#pragma once

// One thread's walk down `Width` neighbouring columns of a tile in shared memory.

#include <cstdint>
#include <type_traits>

#include "kernels/cuda/slice_op.cuh"

namespace opbench::cuda {

// With `Staged`, results replace the inputs in the tile; otherwise they go straight to y.
template <class Op, int Width, bool Staged>
struct ColumnRun {
  using T = typename Op::Element;
  using Statistic = typename Op::Statistic;
  using Statistics = ::cuda::std::array<Statistic, Width>;
  static constexpr int kBatch = rows_in_batch(sizeof(Pack<T, Width>));

  T* held;
  int step;
  T* y;
  std::int64_t y_step;
  int count;
  Eviction eviction;

  __device__ void add_to(Statistics& statistics) const {
    for_each_batch([&](ColumnRun& run, auto size) {
      const auto batch = run.read(size);
#pragma unroll
      for (int i = 0; i < Width; ++i) statistics[i].absorb(column(batch, i));
    });
  }

  __device__ void store(const Statistics& statistics) const {
    const auto epilogues = make_epilogues(statistics);
    for_each_batch([&](ColumnRun& run, auto size) { run.write(run.read(size), epilogues); });
  }

  // For whole slices of exactly `Size` elements, which are read only once.
  template <int Size>
  __device__ void map_short(std::integral_constant<int, Size> size) {
    const auto batch = read(size);
    Statistics statistics;
#pragma unroll
    for (int i = 0; i < Width; ++i) statistics[i] = Statistic(column(batch, i));
    write(batch, make_epilogues(statistics));
  }

 private:
  template <std::size_t Size>
  using Batch = ::cuda::std::array<Pack<T, Width>, Size>;
  using Epilogues = ::cuda::std::array<typename Op::Epilogue, Width>;

  template <int Size = kBatch, class Visit>
  __device__ void for_each_batch(Visit visit) const {
    ColumnRun rest = *this;
    const auto take = [&] {
      visit(rest, std::integral_constant<int, Size>{});
      rest.held += Size * step;
      rest.count -= Size;
    };
    if constexpr (Size == kBatch) {
#pragma unroll 1
      while (rest.count >= Size) take();
    } else if (rest.count >= Size) {
      take();
    }
    if constexpr (Size > 1) {
      if (rest.count > 0) rest.template for_each_batch<Size / 2>(visit);
    }
  }

  template <int Size>
  __device__ Batch<Size> read(std::integral_constant<int, Size> /*size*/) const {
    Batch<Size> batch;
#pragma unroll
    for (int i = 0; i < Size; ++i) batch[i] = load_pack<Width>(held + i * step);
    return batch;
  }

  template <std::size_t Size>
  __device__ static Floats<Size> column(const Batch<Size>& batch, int index) {
    Floats<Size> values;
#pragma unroll
    for (std::size_t i = 0; i < Size; ++i) values[i] = widen(batch[i])[index];
    return values;
  }

  __device__ static Epilogues make_epilogues(const Statistics& statistics) {
    Epilogues epilogues;
#pragma unroll
    for (int i = 0; i < Width; ++i) epilogues[i] = typename Op::Epilogue(statistics[i]);
    return epilogues;
  }

  template <std::size_t Size>
  __device__ void write(const Batch<Size>& batch, const Epilogues& epilogues) {
    constexpr int kRows = Size;
#pragma unroll
    for (int row = 0; row < kRows; ++row, y += y_step) {
      Floats<Width> values = widen(batch[row]);
#pragma unroll
      for (int i = 0; i < Width; ++i) values[i] = epilogues[i](values[i]);
      if constexpr (Staged) {
        store_pack(held + row * step, narrow<T>(values));
      } else {
        store_global(y, narrow<T>(values), eviction);
      }
    }
  }
};

}  // namespace opbench::cuda
