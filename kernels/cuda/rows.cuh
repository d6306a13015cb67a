#pragma once

// Contiguous slices, held in registers between the statistic and the epilogue. A row is a body of
// aligned vectors and a few loose elements at its ends, so odd widths stay vectorised.

#include <cstdint>

#include "kernels/cuda/reduce.cuh"
#include "kernels/cuda/slice_op.cuh"

namespace opbench::cuda {

template <class T>
struct RowLayout {
  std::int64_t start;  // of the row in the tensor
  std::int64_t vectors;
  int head;   // loose elements before the body
  int loose;  // before and after it

  __device__ RowLayout(const T* x, std::int64_t row, std::int64_t dim) : start(row * dim) {
    constexpr unsigned kVector = kVectorElements<T>;
    head = static_cast<int>(min(dim, std::int64_t{(kVector - misalignment(x + start)) % kVector}));
    vectors = static_cast<std::int64_t>(static_cast<std::uint64_t>(dim - head) / kVector);
    loose = static_cast<int>(dim - vectors * kVector);
  }

  __device__ std::int64_t vector_at(std::int64_t index) const {
    return start + head + index * kVectorElements<T>;
  }
  __device__ std::int64_t loose_at(int index) const {
    return start + index + (index < head ? 0 : vectors * kVectorElements<T>);
  }
};

// One thread's vectors of a row: up to `Count`, `stride` vectors apart, among the next `available`.
template <class Op, int Count>
class VectorRun {
  using T = typename Op::Element;

 public:
  __device__ void load(const Op& op, std::int64_t offset, int stride, int available,
                       std::uint64_t policy) {
    offset_ = offset;
    stride_ = stride;
    available_ = available;
    const T* x = op.x + offset;
    for_each([&](int i, int step) { held_[i] = load_vector(x + step, policy); });
  }

  __device__ void add_to(typename Op::Statistic& statistic) {
    for_each([&](int i, int) { statistic.absorb(widen(held_[i])); });
  }

  __device__ void store(const Op& op, const typename Op::Epilogue& epilogue) {
    T* y = op.y + offset_;
    const bool aligned = op.same_alignment();
    for_each([&](int i, int step) {
      store_vector(y + step, finish(held_[i], epilogue), op.hints.store, aligned);
    });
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
  using T = typename Op::Element;

 public:
  __device__ void load(const Op& op, const RowLayout<T>& row, int index, bool wanted) {
    present_ = wanted && index < row.loose;
    if (present_) held_ = load_pack<1>(op.x + row.loose_at(index));
  }
  __device__ void add_to(typename Op::Statistic& statistic) const {
    if (present_) statistic.absorb(widen(held_));
  }
  __device__ void store(const Op& op, const RowLayout<T>& row, int index,
                        const typename Op::Epilogue& epilogue) const {
    if (present_) store_pack(op.y + row.loose_at(index), finish(held_, epilogue));
  }

 private:
  Pack<T, 1> held_;
  bool present_;
};

// Part of a warp for each row. A thread takes several rows when one gives it too few loads.
template <class Op, int Vectors, int Rows>
__global__ void __launch_bounds__(kMaxThreads, kMinResidentBlocks)
    short_rows_kernel(const Op op, const int lanes) {
  using Layout = RowLayout<typename Op::Element>;
  const int lane_bits = __ffs(lanes) - 1;
  const int lane = threadIdx.x & (lanes - 1);
  const int rows_at_once = blockDim.x >> lane_bits;
  const std::int64_t first_row =
      std::int64_t{blockIdx.x} * (rows_at_once * Rows) + (threadIdx.x >> lane_bits);
  const auto dim = static_cast<std::uint16_t>(op.view.dim);  // lets the layout use 32-bit maths

  VectorRun<Op, Vectors> body[Rows];
  LooseElement<Op> loose[Rows];
#pragma unroll
  for (int i = 0; i < Rows; ++i) {
    const std::int64_t index = first_row + i * rows_at_once;
    const bool exists = index < op.view.outer;
    const Layout row(op.x, index, dim);
    body[i].load(op, row.vector_at(lane), lanes, exists ? static_cast<int>(row.vectors) - lane : 0,
                 op.hints.last);
    loose[i].load(op, row, lane, exists);
  }
#pragma unroll
  for (int i = 0; i < Rows; ++i) {
    typename Op::Statistic statistic;
    body[i].add_to(statistic);
    loose[i].add_to(statistic);
    const typename Op::Epilogue epilogue(statistic.across(Lanes{lanes}));
    body[i].store(op, epilogue);
    loose[i].store(op, Layout(op.x, first_row + i * rows_at_once, dim), lane, epilogue);
  }
}

// A team of blocks for each row. The second pass runs backwards: it starts with the chunk that is
// still in registers, then meets those most likely to be in L2.
template <class Op, int Vectors>
__global__ void __launch_bounds__(kMaxThreads, kMinResidentBlocks)
    long_rows_kernel(const Op op, const Team team, const int chunk) {
  using Statistic = typename Op::Statistic;
  __shared__ Statistic scratch[2][kMaxThreads / kWarp];
  __shared__ Statistic block_total;

  const int thread = threadIdx.x;
  const unsigned group = team.size == 1 ? blockIdx.x : blockIdx.x / team.size;
  const int rank = blockIdx.x - group * team.size;
  const RowLayout row(op.x, group, op.view.dim);

  VectorRun<Op, Vectors> body;
  const auto load_round = [&](int round, std::uint64_t policy) {
    const std::int64_t first = (std::int64_t{round} * team.size + rank) * chunk;
    const auto count = static_cast<int>(min(row.vectors - first, std::int64_t{chunk}));
    body.load(op, row.vector_at(first + thread), blockDim.x, count - thread, policy);
  };

  Statistic statistic;
  LooseElement<Op> loose;
  loose.load(op, row, thread, rank == 0);
#pragma unroll 1
  for (int round = 0; round < team.rounds; ++round) {
    load_round(round, round + 1 < team.rounds ? op.hints.again : op.hints.last);
    body.add_to(statistic);
  }
  loose.add_to(statistic);
  statistic = across_block(statistic, scratch[0]);

  const Exchange<Statistic> exchange(team, &block_total, op.workspace, 1);
  if (team.size > 1) {
    if (thread == 0) *exchange.outbox() = statistic;
    exchange.sync();
    const auto part = [&](int peer) { return *exchange.from(peer, rank); };
    statistic =
        team.size <= kWarp
            ? merge_parts<Statistic>(thread % kWarp, kWarp, team.size, part).across(Lanes{kWarp})
            : across_block(merge_parts<Statistic>(thread, blockDim.x, team.size, part), scratch[1]);
    exchange.done_reading();
  }

  const typename Op::Epilogue epilogue(statistic);
  loose.store(op, row, thread, epilogue);
#pragma unroll 1
  for (int round = team.rounds - 1;; load_round(--round, op.hints.last)) {
    body.store(op, epilogue);
    if (round == 0) break;
  }
  exchange.leave();
}

}  // namespace opbench::cuda
