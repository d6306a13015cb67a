#pragma once

// Attention on Hopper. One thread loads, and up to three warpgroups of 64 rows take turns at the
// tensor cores, so that one's softmax runs beside another's products. In its turn a group starts
// the scores of a step and the results of the step before, even if that was of other work.

#include <cutlass/arch/reg_reconfig.h>

#include "kernels/cuda/attention/epilogue.cuh"
#include "kernels/cuda/attention/hopper/scores_kernel.cuh"
#include "kernels/cuda/global_memory.cuh"

namespace opbench::cuda {

// Through the lane that later releases it. The compiler then also knows that it is the same in the
// whole warp, and keeps what follows from it in the warp's common registers.
__device__ inline AttentionWork read_for_warp(const AttentionWork& posted) {
  AttentionWork work;
  if (threadIdx.x % kWarp == 0) work = posted;
  for (int* field : {&work.head, &work.first_row, &work.first_column, &work.split, &work.first_key,
                     &work.end_key})
    *field = __shfl_sync(~0U, *field, 0);
  return work;
}

template <class T, HopperTile Tile>
class Warpgroup {
 public:
  using Rings = Pipeline<Tile>;

  __device__ Warpgroup(const AttentionArguments& arguments, Rings& rings,
                       const typename Rings::Buffers& buffers, int group)
      : arguments_(arguments), rings_(rings), buffers_(buffers), group_(group) {}

  __device__ void run() {
    if (group_ == Tile.groups - 1) pass_turn();
#pragma unroll 1
    for (unsigned piece = 0;; ++piece) {
      rings_.queries[group_].wait_for_matrix(piece);
      const AttentionWork work = read_for_warp(rings_.work[group_]);
      if (!work.exists()) break;
      const int row = work.first_row + group_ * kGroupRows + threadIdx.x / kWarp % 4 * kWarpRows +
                      row_in_warp();
      Mask mask(arguments_, work, row, Tile.is_f32);
      before_ = now_;
      now_ = {OnlineSoftmax(mask), work.head, row, work.first_column,
              RowWriter<T>::split_of(arguments_, work)};
      if constexpr (Tile.head_dim == 0)
        stored_ = stored_scores(arguments_, work.head, work.first_row, work.first_key,
                                threadIdx.x - kGroupThreads);
      int key = work.first_key;
      bool is_first = true;
#pragma unroll 1
      do {
        step(mask, key, is_first, key + Tile.keys >= work.end_key);
        is_first = false;
        key += Tile.keys;
      } while (key < work.end_key);
    }
    if (steps_ == 0) return;
    Results of_step;
    start_results(of_step);
    finish_results(of_step);
    write(now_);
  }

 private:
  using Products = GroupProducts<T, Tile>;
  using Mask = RowMask<T, Tile.keys, Tile.takes_mask>;
  using Results = typename Products::Results;

  // Before the softmax: f32 has the time for that, and may need the registers or the buffer.
  static constexpr bool kFinishesFirst =
      Tile.head_dim > 0 && Tile.is_f32 && (Tile.takes_mask || Tile.value_stages == 1);

  struct Piece {
    OnlineSoftmax softmax;
    int head;
    int row;
    int first_column;
    int split;
  };

  __device__ void wait_for_turn() const {
    if (Tile.groups > 1) cutlass::arch::NamedBarrier::sync(2 * kGroupThreads, group_);
  }
  __device__ void pass_turn() const {
    if (Tile.groups > 1)
      cutlass::arch::NamedBarrier::arrive(2 * kGroupThreads,
                                          group_ + 1 == Tile.groups ? 0 : group_ + 1);
  }

  __device__ void step(Mask& mask, int key, bool is_first, bool is_last) {
    typename Products::Scores scores;
    mask.fetch(key);
    start_scores(scores);
    Results of_step;
    start_results(of_step);
    pass_turn();

    if constexpr (Tile.head_dim > 0) {
      Products::template wait<1>(scores);
      rings_.keys.release((steps_ + 1) * Rings::kKeyPieces - 1);
    }
    if (is_last) rings_.queries[group_].release(0);
    if constexpr (kFinishesFirst) finish_results(of_step);
    mask.apply(scores, key);
    const bool must_correct = now_.softmax.template weigh<kWeightSlack<T>>(scores);
    if constexpr (Tile.columns > 128 && !kFinishesFirst) {
      // The assembler would wait for this long product before the exponentials. It cannot move the
      // wait above a loop, such as this one for values that came long ago.
      Products::pin(scores);
      if (steps_ > 0) rings_.values.wait_for_matrix(steps_ - 1);
    }
    if constexpr (!kFinishesFirst) finish_results(of_step);
    products_.take_weights(scores);
    if (is_first) {
      if (steps_ > 0) write(before_);
      if constexpr (Tile.is_f32) results_ = {};
    } else if (must_correct) {
      now_.softmax.correct(results_);
    }
    adds_ = !is_first;
    ++steps_;
  }

  // It takes the turn.
  __device__ void start_scores(typename Products::Scores& scores) {
    if constexpr (Tile.head_dim > 0) {
      for_count<Rings::kKeyPieces>([&](int piece) {
        const unsigned nth = steps_ * Rings::kKeyPieces + piece;
        rings_.keys.wait_for_matrix(nth);
        if (piece == 0) wait_for_turn();
        Products::start_scores(scores, Rings::Queries::address(buffers_.queries[group_], 0),
                               Rings::Keys::address(buffers_.keys, nth), piece);
        if (piece == 0) return;
        cute::warpgroup_wait<1>();
        rings_.keys.release(nth - 1);
      });
    } else {
      for_count<Tile.keys / 8>([&](int i) {
        Floats<4> four = widen(load_once<4>(reinterpret_cast<const float*>(stored_)));
        for_each(four, [&](float score, int j) { scores[4 * i + j] = score; });
        stored_ += kStoredThreads;
      });
      wait_for_turn();
    }
  }

  // f32 sums stay short in the tensor cores: each step has its own, and they are added up outside.
  // The very first step has no values yet, and its results are dropped.
  __device__ void start_results(Results& of_step) {
    if (steps_ > 0) rings_.values.wait_for_matrix(steps_ - 1);
    products_.start_results(Tile.is_f32 ? of_step : results_,
                            Rings::Values::address(buffers_.values, steps_ - 1),
                            !Tile.is_f32 && adds_);
  }

  __device__ void finish_results(Results& of_step) {
    Products::template wait<0>(Tile.is_f32 ? of_step : results_);
    if (steps_ > 0) rings_.values.release(steps_ - 1);
    if constexpr (Tile.is_f32)
      for_each(results_, [&](float& result, int i) { result += of_step[i]; });
  }

  __device__ void write(Piece piece) const {
    // Otherwise the addresses would be worked out before the loop, and fill the registers.
    asm volatile("" : "+r"(piece.head), "+r"(piece.row), "+r"(piece.first_column));
    const bool in_vectors = sizeof(T) == 2 && arguments_.schedule.splits == 1 &&
                            arguments_.y_has_vectors && arguments_.v_dim % 8 == 0;
    for_count<2>([&](int half) {
      const RowWriter<T> writer(arguments_, piece.head, piece.row + 8 * half,
                                piece.first_column + (in_vectors ? 8 : 2) * lane_in_row(),
                                piece.softmax.whole_row(half), piece.split);
      const auto pair = [&](int tile) { return slice<2>(results_, 4 * tile + 2 * half); };
      if (!in_vectors) return writer.template put<Tile.columns / 8>(pair);
      if constexpr (sizeof(T) == 2) {
        for_count<Tile.columns / 32>([&](int band) {
          Vector<T> vector;
          for_count<4>(
              [&](int i) { vector.words[i] = writer.finished(0, pair(4 * band + i)).words[0]; });
          transpose_in_row(vector.words);
          if (writer.has(32 * band)) store_pack(writer.y() + 32 * band, vector);
        });
      }
    });
  }

  const AttentionArguments& arguments_;
  Rings& rings_;
  const typename Rings::Buffers& buffers_;
  int group_;
  unsigned steps_ = 0;
  bool adds_ = false;
  const Pack<float, 4>* stored_ = nullptr;
  Piece now_;
  Piece before_;
  Products products_;
  Results results_{};
};

template <HopperTile Tile>
struct HopperShared {
  typename Pipeline<Tile>::Buffers buffers;
  Pipeline<Tile> rings;
};

template <int Index>
inline constexpr HopperTile kTileAt = kHopperTiles[Index];

template <class T, int Index>
__global__ void __launch_bounds__((kTileAt<Index>.groups + 1) * kGroupThreads, 1)
    hopper_attention_kernel(const __grid_constant__ AttentionArguments arguments,
                            const __grid_constant__ TensorMaps maps) {
  constexpr HopperTile kTile = kTileAt<Index>;
  auto& shared = hopper_shared<HopperShared<kTile>>();
  if (threadIdx.x == 0) {
    for (const CUtensorMap* map : {&maps.q, &maps.k, &maps.v}) cute::prefetch_tma_descriptor(map);
    shared.rings.init();
  }
  __syncthreads();
  const int group = __shfl_sync(~0U, threadIdx.x / kGroupThreads, 0);
  if (group == 0) {
    if constexpr (kTile.groups > 1)
      cutlass::arch::warpgroup_reg_dealloc<kTile.groups == 2 ? 24 : 32>();
    if (threadIdx.x == 0) shared.rings.load_all(shared.buffers, arguments, maps);
  } else {
    if constexpr (kTile.groups > 1)
      cutlass::arch::warpgroup_reg_alloc<kTile.groups == 2 ? 240 : 160>();
    wait_for_previous_kernel();
    Warpgroup<T, kTile>(arguments, shared.rings, shared.buffers, group - 1).run();
  }
}

}  // namespace opbench::cuda
