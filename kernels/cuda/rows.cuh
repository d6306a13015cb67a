#pragma once

// Contiguous slices, held in registers between the statistic and the epilogue. A row is a body of
// aligned vectors and a few loose elements at its ends, so odd widths stay vectorised.

#include <cstdint>

#include "kernels/cuda/divisor.cuh"
#include "kernels/cuda/exchange.cuh"
#include "kernels/cuda/reduce.cuh"
#include "kernels/cuda/slice_op.cuh"

namespace opbench::cuda {

template <class T, class Index>
struct RowLayout {
  static constexpr int kVector = kVectorElements<T>;

  std::int64_t start;  // of the row in the tensor
  Index vectors;
  int head;   // loose elements before the body
  int loose;  // before and after it

  // The body starts on a multiple of `boundary` bytes.
  __device__ RowLayout(const T* x, std::int64_t row, Index dim, unsigned boundary = kVectorBytes)
      : start(row * dim) {
    const auto address = static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(x + start));
    head = static_cast<int>(min(dim, static_cast<Index>((-address & (boundary - 1)) / sizeof(T))));
    const int tail = static_cast<int>(dim - head) & (kVector - 1);
    vectors = static_cast<std::make_unsigned_t<Index>>(dim - head) / kVector;
    loose = head + tail;
  }

  __device__ RowPlace vector_at(Index index) const { return at(head + index * kVector); }
  __device__ RowPlace loose_at(int index) const {
    return at(index + (index < head ? 0 : vectors * kVector));
  }

 private:
  __device__ RowPlace at(Index column) const { return {start + column, 0}; }
};

// One thread's packs of a row: up to `Count`, `stride` packs apart, among the next `available`.
template <class Op, int Count, int Width = kVectorElements<typename Op::Element>>
class RowRun {
 public:
  __device__ void aim(RowPlace first, int stride, int available) {
    first_ = first;
    // Keeps the compiler from working the offset out again in each branch that uses it.
    asm volatile("" : "+l"(first_.origin));
    stride_ = stride;
    available_ = available;
  }

  __device__ void load(const Op& op, Eviction eviction) {
    for_each([&](int i, RowPlace place) { held_[i] = load_once<Width>(place.in(op.x), eviction); });
  }

  __device__ void add_to(typename Op::Statistic& statistic) {
    for_each([&](int i, RowPlace) { statistic.absorb(widen(held_[i])); });
  }

  __device__ void store(const Op& op, const typename Op::Epilogue& epilogue, Eviction eviction) {
    for_each([&](int i, RowPlace place) {
      Floats<Width> values = widen(held_[i]);
      cuda::for_each(values, [&](float& value, int) { value = epilogue(value); });
      store_global(place.in(op.y), narrow<typename Op::Element>(values), eviction);
    });
  }

 private:
  template <class Visit>
  __device__ void for_each(Visit visit) {
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      if (i * stride_ < available_) visit(i, RowPlace{first_.origin, i * stride_ * Width});
    }
  }

  Pack<typename Op::Element, Width> held_[Count];
  RowPlace first_;
  int stride_;
  int available_;
};

// A thread has at most one of a row's loose elements.
template <class Op>
using LooseElement = RowRun<Op, 1, 1>;

// Part of a warp for each row. A thread takes several rows when one gives it too few loads.
template <class Op, int Vectors, int Rows>
__global__ void __launch_bounds__(kMaxThreads, kMinResidentBlocks)
    short_rows_kernel(const Op op, const std::int64_t rows, const int dim, const int lane_bits) {
  const int lanes = 1 << lane_bits;
  const int lane = threadIdx.x & (lanes - 1);
  const int rows_at_once = blockDim.x >> lane_bits;
  const std::int64_t first_row =
      std::int64_t{blockIdx.x} * (rows_at_once * Rows) + (threadIdx.x >> lane_bits);
  const Eviction normal(false);

  RowRun<Op, Vectors> body[Rows];
  LooseElement<Op> loose[Rows];
#pragma unroll
  for (int i = 0; i < Rows; ++i) {
    const std::int64_t index = first_row + i * rows_at_once;
    const RowLayout row(op.x, index, dim);
    body[i].aim(row.vector_at(lane), lanes, index < rows ? row.vectors - lane : 0);
    loose[i].aim(row.loose_at(lane), 0, index < rows ? row.loose - lane : 0);
    if (i == 0) wait_for_previous_kernel();
    body[i].load(op, normal);
    loose[i].load(op, normal);
  }
#pragma unroll
  for (int i = 0; i < Rows; ++i) {
    typename Op::Statistic statistic;
    body[i].add_to(statistic);
    loose[i].add_to(statistic);
    const typename Op::Epilogue epilogue(statistic.across(Lanes{lanes}));
    body[i].store(op, epilogue, normal);
    loose[i].store(op, epilogue, normal);
  }
}

// A team of blocks for each row. The second pass runs backwards: it starts with the chunk that is
// still in registers, then meets those most likely to be in L2.
template <class Op, int Vectors>
__global__ void __launch_bounds__(kMaxThreads, kMinResidentBlocks)
    long_rows_kernel(const Op op, const std::int64_t dim, const int chunk,
                     const __grid_constant__ Team team, const Divisor team_size) {
  using Statistic = typename Op::Statistic;
  constexpr int kWarps = kMaxThreads / kWarp;
  __shared__ uint4 storage[(2 * kWarps + kMaxCluster) * sizeof(Statistic) / sizeof(uint4)];
  auto* scratch = reinterpret_cast<Statistic*>(storage);
  Statistic* inbox = scratch + 2 * kWarps;

  const int thread = threadIdx.x;
  const auto [group, rank] = team_size.divide(blockIdx.x);
  const Exchange<Statistic> exchange(team, rank, 1, inbox, op.workspace);
  // With a thread for each loose element, every warp can work on whole cache lines.
  const RowLayout row(op.x, group, dim, blockDim.x >= 3 * kWarp ? kLineBytes : kVectorBytes);

  RowRun<Op, Vectors> body;
  const auto aim = [&, rank = rank](int round) {
    const std::int64_t first = std::int64_t{round * team.size + rank} * chunk;
    const auto count = static_cast<int>(min(row.vectors - first, std::int64_t{chunk}));
    body.aim(row.vector_at(first + thread), blockDim.x, count - thread);
  };

  Statistic statistic;
  LooseElement<Op> loose;
  aim(0);
  loose.aim(row.loose_at(thread), 0, rank == 0 ? row.loose - thread : 0);
  wait_for_previous_kernel();
  loose.load(op, Eviction(false));
#pragma unroll 1
  for (int round = 0;; aim(round)) {
    const bool last = ++round == team.rounds;
    body.load(op, Eviction(last && round > 1));
    body.add_to(statistic);
    if (last) break;
  }
  loose.add_to(statistic);
  statistic = across_block(statistic, scratch);

  if (team.size > 1) {
    exchange.meet();
    exchange.expect();
    exchange.post(0, statistic, thread, blockDim.x);
    const Statistic* parts = exchange.collect();
    statistic = team.size <= kWarp
                    ? merge_in_warp(parts, team.size)
                    : across_block(merge_parts<4>(parts, 1, thread, blockDim.x, team.size),
                                   scratch + kWarps);
  }

  const typename Op::Epilogue epilogue(statistic);
  const Eviction spent(team.rounds > 1);
  loose.store(op, epilogue, spent);
#pragma unroll 1
  for (int round = team.rounds - 1;; body.load(op, spent)) {
    body.store(op, epilogue, spent);
    if (round == 0) break;
    aim(--round);
  }
}

}  // namespace opbench::cuda
