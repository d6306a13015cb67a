#pragma once

// Attention for any size, alignment and GPU. A warp takes 16 rows, and loads its operands from
// global memory straight into the registers that the tensor cores want them in. That works because
// a product may take its depth in any order, and may give its columns in any. The warps of a block
// split rows and keys, and merge their results in shared memory.

#include "kernels/cuda/attention/epilogue.cuh"
#include "kernels/cuda/attention/warp_product.cuh"
#include "kernels/cuda/global_memory.cuh"
#include "kernels/cuda/meeting.cuh"

namespace opbench::cuda {

template <class T, bool HasVectors, int Columns>
class DirectWarp {
 public:
  __device__ DirectWarp(const AttentionArguments& arguments, const AttentionWork& work,
                        int first_row)
      : arguments_(arguments),
        work_(work),
        columns_(min(arguments.schedule.columns, arguments.v_dim - work.first_column)),
        k_(static_cast<const T*>(arguments.tensors.k) +
           std::int64_t{work.head} * arguments.keys * arguments.head_dim),
        v_(static_cast<const T*>(arguments.tensors.v) +
           std::int64_t{work.head} * arguments.keys * arguments.v_dim + work.first_column),
        mask_(arguments, work, first_row + row_in_warp(), false),
        softmax_(mask_) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int row = min(first_row + row_in_warp() + 8 * half, arguments.rows - 1);
      q_[half] = static_cast<const T*>(arguments.tensors.q) +
                 arguments.row_index(work.head, row) * arguments.head_dim;
    }
  }

  __device__ void prefetch_queries() const {
    for (int at = lane_in_row() * kLine; at < arguments_.head_dim; at += 4 * kLine) {
      prefetch(q_[0] + at);
      prefetch(q_[1] + at);
    }
  }

  __device__ void prefetch_step(int first_key) const {
    const std::int64_t key = first_key + threadIdx.x % kWarp;
    if (key >= work_.end_key || !arguments_.keys_fit_l2) return;
    for (int at = 0; at < arguments_.head_dim; at += kLine)
      prefetch(k_ + key * arguments_.head_dim + at);
    for (int at = 0; at < columns_; at += kLine) prefetch(v_ + key * arguments_.v_dim + at);
  }

  __device__ void step(int first_key) {
    mask_.fetch(first_key);
    Values values;
    if constexpr (Columns == kBand) load_values(values, first_key, 0);
    Scores scores = multiply_keys(first_key);
    mask_.apply(scores, first_key);
    if (softmax_.template weigh<kWeightSlack<T>>(scores)) softmax_.correct(results_);
    add_values(scores, values, first_key);
  }

  // To 16 rows of kDirectPitch floats.
  __device__ void leave_results(float* rows) const {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      float* row = rows + (row_in_warp() + 8 * half) * kDirectPitch;
      const RowState state = softmax_.whole_row(half);
      if (lane_in_row() == 0) *reinterpret_cast<RowState*>(row + kWarpColumns) = state;
#pragma unroll
      for (int tile = 0; tile < Columns / 8; tile += 4) {
#pragma unroll
        for (int odd = 0; odd < 2; ++odd) {
          Floats<4> values;
          for_each(values,
                   [&](float& value, int i) { value = results_[4 * (tile + i) + 2 * half + odd]; });
          const int column =
              tile / kVector * kBand + (2 * lane_in_row() + odd) * kVector + tile % kVector;
          store_pack(row + column, narrow<float>(values));
        }
      }
    }
  }

 private:
  static constexpr int kVector = kVectorElements<T>;
  static constexpr int kBand = 8 * kVector;         // columns that the lanes load together
  static constexpr int kProductKeys = 2 * kVector;  // the depth of one product
  static constexpr int kLine = 64 / sizeof(T);      // what one prefetch brings
  using Scores = Floats<kWarpKeys / 2>;
  using Values = Vector<T>[kWarpKeys / 4];  // a thread's share of a band
  using Left = Fragment<T, 4>;
  using Right = Fragment<T, 2>;

  // With zeros from `end` on.
  __device__ static Vector<T> load(const T* row, int at, int end) {
    Vector<T> vector{};
    if constexpr (HasVectors) {
      if (at < end) vector = load_pack<kVector>(row + at);
    } else {
#pragma unroll
      for (int i = 0; i < kVector; ++i) {
        if (at + i < end) insert(vector, i, load_pack<1>(row + at + i));
      }
    }
    return vector;
  }

  // Keys past the end repeat the last, and get no weight.
  __device__ std::int64_t within(int key) const { return min(key, arguments_.keys - 1); }

  __device__ Scores multiply_keys(int first_key) const {
    constexpr int kTiles = kWarpKeys / 8;
    constexpr int kAtOnce = HasVectors ? 4 : 1;  // loads of each row under way
    const T* keys[kTiles];
#pragma unroll
    for (int tile = 0; tile < kTiles; ++tile)
      keys[tile] = k_ + within(first_key + 8 * tile + row_in_warp()) * arguments_.head_dim;
    Scores scores{};
#pragma unroll 1
    for (int first = 0; first < arguments_.head_dim; first += kAtOnce * 4 * kVector) {
      Vector<T> q[kAtOnce][2];
      Vector<T> k[kAtOnce][kTiles];
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        const int at = first + (4 * i + lane_in_row()) * kVector;
        for_count<2>([&](int half) { q[i][half] = load(q_[half], at, arguments_.head_dim); });
        for_count<kTiles>(
            [&](int tile) { k[i][tile] = load(keys[tile], at, arguments_.head_dim); });
      }
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        const auto& upper = q[i][0].words;
        const auto& lower = q[i][1].words;
        const Left left[2] = {Left({upper[0], lower[0], upper[1], lower[1]}),
                              Left({upper[2], lower[2], upper[3], lower[3]})};
        for_count<kTiles>([&](int tile) {
          const auto& words = k[i][tile].words;
          const Right right[2] = {Right({words[0], words[1]}), Right({words[2], words[3]})};
          add_products(&scores[4 * tile], left, right);
        });
      }
    }
    return scores;
  }

  __device__ void load_values(Values& values, int first_key, int band) const {
    for_count<kWarpKeys / 4>([&](int i) {
      const T* row =
          v_ + within(first_key + i / 2 * 8 + 2 * lane_in_row() + i % 2) * arguments_.v_dim;
      values[i] = load(row, band * kBand + row_in_warp() * kVector, columns_);
    });
  }

  // A lone band has been loaded already.
  __device__ void add_values(const Scores& scores, Values& values, int first_key) {
    constexpr int kProducts = kWarpKeys / kProductKeys;
    Left weights[kProducts];
    for_count<kProducts>([&](int i) { weights[i] = weights_fragment<T>(&scores[i * kVector]); });
#pragma unroll
    for (int band = 0; band < Columns / kBand; ++band) {
      if constexpr (Columns > kBand) {
        if (band * kBand >= columns_) break;
        load_values(values, first_key, band);
      }
      for_count<kVector>([&](int tile) {
        Right right[kProducts];
        for_count<kProducts>(
            [&](int i) { right[i] = values_fragment(&values[i * kVector / 2], tile); });
        add_products(&results_[4 * (band * kVector + tile)], weights, right);
      });
    }
  }

  const AttentionArguments& arguments_;
  const AttentionWork& work_;
  int columns_;
  const T* q_[2];
  const T* k_;
  const T* v_;
  RowMask<T, kWarpKeys, true> mask_;
  OnlineSoftmax softmax_;
  Floats<Columns / 2> results_{};
};

template <class T, bool HasVectors, int Columns>
__global__ void __launch_bounds__(kMostDirectWarps* kWarp, 1)
    direct_attention_kernel(const __grid_constant__ AttentionArguments arguments) {
  const AttentionSchedule& schedule = arguments.schedule;
  if (arguments.only_if != nullptr) {
    wait_for_previous_kernel();
    if (*arguments.only_if == 0) return;
  }
  const int key_warps = schedule.keys / kWarpKeys;
  const int row_bits = __ffs(schedule.rows / kWarpRows) - 1;
  const int key_warp = threadIdx.x / kWarp >> row_bits;
  const int row_warp = threadIdx.x / kWarp - (key_warp << row_bits);
  const AttentionWork work = schedule.at(arguments.problem, blockIdx.x, 0);
  const int first_row = work.first_row + row_warp * kWarpRows;
  DirectWarp<T, HasVectors, Columns> warp(arguments, work, first_row);
  const int first_key = work.first_key + key_warp * kWarpKeys;
  if (key_warp == 0) warp.prefetch_queries();
  if (row_warp == 0) warp.prefetch_step(first_key);
  wait_for_previous_kernel();
#pragma unroll 1
  for (int key = first_key; key < work.end_key && first_row < arguments.rows;
       key += schedule.keys) {
    if (row_warp == 0) warp.prefetch_step(key + schedule.keys);
    warp.step(key);
  }

  auto* shared = reinterpret_cast<float*>(dynamic_shared_memory());
  warp.leave_results(shared + threadIdx.x / kWarp * kWarpRows * kDirectPitch);
  __syncthreads();
  const int quad_bits = __ffs(schedule.columns / 4) - 1;
  const auto column_of = [&](int index) { return (index & ((1 << quad_bits) - 1)) * 4; };
  merge_columns<PartialResult>(
      min(schedule.rows, arguments.rows - work.first_row) << quad_bits, key_warps,
      arguments.merge_lanes,
      [&](int part, int index) {
        return PartialResult::read(
            shared + (part * schedule.rows + (index >> quad_bits)) * kDirectPitch, kDirectPitch,
            column_of(index));
      },
      [&](int index, const PartialResult& all) {
        RowWriter<T>(arguments, work.head, work.first_row + (index >> quad_bits),
                     work.first_column + column_of(index), all.row,
                     RowWriter<T>::split_of(arguments, work))
            .template put<1>([&](int) { return all.values; });
      });
}

}  // namespace opbench::cuda
