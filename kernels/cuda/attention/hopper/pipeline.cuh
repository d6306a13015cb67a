#pragma once

// The Hopper kernel's shared memory, and the thread that fills it by TMA.

#include <cuda.h>
#include <cutlass/arch/barrier.h>

#include <cute/arch/copy_sm90_tma.hpp>

#include "kernels/cuda/attention/arguments.cuh"
#include "kernels/cuda/global_memory.cuh"

namespace opbench::cuda {

inline constexpr int kGroupThreads = 128;
// A matrix lies in slabs of this many columns, whose rows are swizzled in units of 16 bytes.
inline constexpr int kSlabColumns = 64;
inline constexpr int kSlabRowBytes = 128;

struct TensorMaps {
  CUtensorMap q;
  CUtensorMap k;
  CUtensorMap v;
};

template <class Shared>
__device__ Shared& hopper_shared() {
  extern __shared__ __align__(1024) char hopper_storage[];
  return *reinterpret_cast<Shared*>(hopper_storage);
}

// Buffers that the loader fills in turn, each with a matrix in one or two parts.
template <int Stages, int Rows, int Columns, int Parts>
struct Ring {
  static constexpr int kSlabBytes = Rows * kSlabRowBytes;
  static constexpr int kSlabs = ceil_div(Columns, kSlabColumns);
  static constexpr int kPartBytes = kSlabs * kSlabBytes;
  static constexpr int kBytes = Parts * kPartBytes;

  struct Buffers {
    alignas(1024) char stages[Stages][kBytes == 0 ? 1 : kBytes];
  };

  cutlass::arch::ClusterTransactionBarrier full[Stages];
  cutlass::arch::ClusterBarrier empty[Stages];

  __device__ void init(int reading_warps) {
    for (int stage = 0; stage < Stages; ++stage) {
      full[stage].init(1);
      empty[stage].init(reading_warps);
    }
  }

  // `nth` counts the matrices that have gone through the ring.
  __device__ void wait_for_room(unsigned nth) { empty[nth % Stages].wait((nth / Stages & 1) ^ 1); }
  __device__ void wait_for_matrix(unsigned nth) { full[nth % Stages].wait(nth / Stages & 1); }
  __device__ void release(unsigned nth) {
    if (threadIdx.x % kWarp == 0) empty[nth % Stages].arrive();
  }
  __device__ static std::uint32_t address(const Buffers& buffers, unsigned nth) {
    return __cvta_generic_to_shared(buffers.stages) + nth % Stages * kBytes;
  }

  // Whatever lies outside the tensor arrives as zeros.
  __device__ void load(Buffers& buffers, unsigned nth, const CUtensorMap& map, int head, int row,
                       int column) {
    auto& barrier = full[nth % Stages];
    barrier.arrive_and_expect_tx(kBytes);
#pragma unroll
    for (int slab = 0; slab < Parts * kSlabs; ++slab) {
      cute::SM90_TMA_LOAD_3D::copy(
          &map, reinterpret_cast<std::uint64_t*>(&barrier),
          static_cast<std::uint64_t>(cute::TMA::CacheHintSm90::EVICT_NORMAL),
          buffers.stages[nth % Stages] + slab * kSlabBytes, column + slab % kSlabs * kSlabColumns,
          row, head * Parts + slab / kSlabs);
    }
  }

  __device__ static void prefetch(const CUtensorMap& map, int head, int row) {
#pragma unroll
    for (int part = 0; part < Parts; ++part) {
      for (int column = 0; column < Columns; column += kSlabColumns)
        cute::SM90_TMA_LOAD_3D::PREFETCH::copy(&map, column, row, head * Parts + part);
    }
  }
};

// Each warpgroup has its own rows of q, which come with the description of their work.
template <HopperTile Tile>
struct Pipeline {
  static constexpr int kParts = Tile.is_f32 ? 2 : 1;
  using Queries = Ring<1, kGroupRows, Tile.head_dim, kParts>;
  // Where there is room for only one tile of keys, its halves come and go apart.
  static constexpr int kKeyPieces = Tile.key_stages == 1 && Tile.head_dim > 0 ? 2 : 1;
  static constexpr int kPieceDepth = Tile.head_dim / kKeyPieces;
  using Keys = Ring<Tile.key_stages * kKeyPieces, Tile.keys, kPieceDepth, kParts>;
  using Values = Ring<Tile.value_stages, Tile.keys, Tile.columns, kParts>;

  struct Buffers {
    typename Queries::Buffers queries[Tile.groups];
    typename Keys::Buffers keys;
    typename Values::Buffers values;
  };

  Queries queries[Tile.groups];
  Keys keys;
  Values values;
  AttentionWork work[Tile.groups];

  __device__ void init() {
    constexpr int kWarps = kGroupThreads / kWarp;
    for (Queries& ring : queries) ring.init(kWarps);
    keys.init(Tile.groups * kWarps);
    values.init(Tile.groups * kWarps);
    cutlass::arch::fence_view_async_shared();
  }

  // In the order in which buffers come free: a step's keys, and then the values of the step before.
  __device__ void load_all(Buffers& buffers, const AttentionArguments& arguments,
                           const TensorMaps& maps) {
    unsigned steps = 0;
    unsigned pieces = 0;
    int head = 0;
    int key = 0;
    int column = 0;
    const auto load_earlier_values = [&] {
      if (steps == 0) return;
      values.wait_for_room(steps - 1);
      values.load(buffers.values, steps - 1, maps.v, head, key, column);
    };
    for (int turn = 0; turn < arguments.schedule.turns(); ++turn) {
      const AttentionWork next = arguments.schedule.at(arguments.problem, blockIdx.x, turn);
      if (!next.exists()) continue;
      for (int group = 0; group < Tile.groups; ++group)
        Queries::prefetch(maps.q, next.head, next.first_row + group * kGroupRows);
      if (pieces == 0) {
        Keys::prefetch(maps.k, next.head, next.first_key);
        wait_for_previous_kernel();
      }
      // There is always a step, if only with all its keys forbidden.
      for (int first = next.first_key; first == next.first_key || first < next.end_key;
           first += Tile.keys) {
        if constexpr (Tile.head_dim > 0) {
          for (int piece = 0; piece < kKeyPieces; ++piece) {
            keys.wait_for_room(steps * kKeyPieces + piece);
            keys.load(buffers.keys, steps * kKeyPieces + piece, maps.k, next.head, first,
                      piece * kPieceDepth);
          }
        }
        load_earlier_values();
        if (first == next.first_key) post(buffers, maps, next, pieces++);
        head = next.head;
        key = first;
        column = next.first_column;
        ++steps;
      }
    }
    load_earlier_values();
    post(buffers, maps, {}, pieces);
  }

 private:
  __device__ void post(Buffers& buffers, const TensorMaps& maps, const AttentionWork& next,
                       unsigned nth) {
#pragma unroll 1
    for (int group = 0; group < Tile.groups; ++group) {
      queries[group].wait_for_room(nth);
      work[group] = next;
      if (Tile.head_dim == 0 || !next.exists()) {
        queries[group].full[0].arrive();
      } else if constexpr (Tile.head_dim > 0) {
        queries[group].load(buffers.queries[group], nth, maps.q, next.head,
                            next.first_row + group * kGroupRows, 0);
      }
    }
  }
};

}  // namespace opbench::cuda
