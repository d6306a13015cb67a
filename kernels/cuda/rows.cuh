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

  __device__ std::int64_t vector_at(Index index) const { return start + (head + index * kVector); }
  __device__ std::int64_t loose_at(int index) const {
    return start + (index + (index < head ? 0 : vectors * kVector));
  }
};

// One thread's vectors of a row: up to `Count`, `stride` vectors apart, among the next `available`.
template <class Op, int Count>
class VectorRun {
  using T = typename Op::Element;

 public:
  __device__ void aim(std::int64_t offset, int stride, int available) {
    offset_ = offset;
    stride_ = stride;
    available_ = available;
  }

  __device__ void load(const Op& op, Eviction eviction) {
    const T* x = op.x + offset_;
    for_each([&](int i, int step) { held_[i] = load_vector(x + step, eviction); });
  }

  __device__ void add_to(typename Op::Statistic& statistic) {
    for_each([&](int i, int) { statistic.absorb(widen(held_[i])); });
  }

  __device__ void store(const Op& op, const typename Op::Epilogue& epilogue, Eviction eviction) {
    T* y = op.y + offset_;
    for_each(
        [&](int i, int step) { store_global(y + step, finish(held_[i], epilogue), eviction); });
  }

 private:
  template <class Visit>
  __device__ void for_each(Visit visit) {
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      if (i * stride_ < available_) visit(i, i * stride_ * kVectorElements<T>);
    }
  }

  Vector<T> held_[Count];
  std::int64_t offset_;
  int stride_;
  int available_;
};

// One thread's loose element of a row, if it has one.
template <class Op>
class LooseElement {
 public:
  __device__ void load(const Op& op, std::int64_t offset, bool present) {
    present_ = present;
    offset_ = offset;
    if (present) held_ = load_pack<1>(op.x + offset);
  }
  __device__ void add_to(typename Op::Statistic& statistic) const {
    if (present_) statistic.absorb(widen(held_));
  }
  __device__ void store(const Op& op, const typename Op::Epilogue& epilogue) const {
    if (present_) store_pack(op.y + offset_, finish(held_, epilogue));
  }

 private:
  Pack<typename Op::Element, 1> held_;
  std::int64_t offset_;
  bool present_;
};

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

  VectorRun<Op, Vectors> body[Rows];
  LooseElement<Op> loose[Rows];
#pragma unroll
  for (int i = 0; i < Rows; ++i) {
    const std::int64_t index = first_row + i * rows_at_once;
    const RowLayout row(op.x, index, dim);
    body[i].aim(row.vector_at(lane), lanes, index < rows ? row.vectors - lane : 0);
    if (i == 0) wait_for_previous_kernel();
    body[i].load(op, normal);
    loose[i].load(op, row.loose_at(lane), index < rows && lane < row.loose);
  }
#pragma unroll
  for (int i = 0; i < Rows; ++i) {
    typename Op::Statistic statistic;
    body[i].add_to(statistic);
    loose[i].add_to(statistic);
    const typename Op::Epilogue epilogue(statistic.across(Lanes{lanes}));
    body[i].store(op, epilogue, normal);
    loose[i].store(op, epilogue);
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
  __shared__ std::uint64_t storage[2 * kWarps + kMaxCluster];
  auto* scratch = reinterpret_cast<Statistic*>(storage);
  Statistic* inbox = scratch + 2 * kWarps;

  const int thread = threadIdx.x;
  const auto [group, rank] = team_size.divide(blockIdx.x);
  const Exchange<Statistic> exchange(team, rank, 1, inbox, op.workspace);
  // With a thread for each loose element, every warp can work on whole cache lines.
  const RowLayout row(op.x, group, dim, blockDim.x >= 3 * kWarp ? kLineBytes : kVectorBytes);

  VectorRun<Op, Vectors> body;
  const auto aim = [&, rank = rank](int round) {
    const std::int64_t first = std::int64_t{round * team.size + rank} * chunk;
    const auto count = static_cast<int>(min(row.vectors - first, std::int64_t{chunk}));
    body.aim(row.vector_at(first + thread), blockDim.x, count - thread);
  };

  Statistic statistic;
  LooseElement<Op> loose;
  aim(0);
  wait_for_previous_kernel();
  loose.load(op, row.loose_at(thread), rank == 0 && thread < row.loose);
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
    exchange.open();
    exchange.post(0, statistic, thread, blockDim.x);
    const Statistic* parts = exchange.collect();
    statistic = team.size <= kWarp
                    ? merge_in_warp(parts, team.size)
                    : across_block(merge_parts<4>(parts, 1, thread, blockDim.x, team.size),
                                   scratch + kWarps);
  }

  const typename Op::Epilogue epilogue(statistic);
  const Eviction spent(team.rounds > 1);
  loose.store(op, epilogue);
#pragma unroll 1
  for (int round = team.rounds - 1;; body.load(op, spent)) {
    body.store(op, epilogue, spent);
    if (round == 0) break;
    aim(--round);
  }
}

}  // namespace opbench::cuda
