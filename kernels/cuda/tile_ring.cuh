#pragma once

#include "kernels/cuda/block_tile.cuh"

namespace opbench::cuda {

// Passes a block's tiles through a ring of buffers, loading a few tiles ahead of the arithmetic.
// The second pass runs backwards from the tiles still in the ring, so if it holds them all, each
// element is read once.
template <class Block>
class TileRing {
 public:
  __device__ TileRing(const Block& block, const TileGeometry& tiles, int rank)
      : block_(block), tiles_(tiles), rank_(rank), evicted_(tiles.team.rounds - tiles.buffers) {}

  // For what the second pass reads and writes.
  __device__ Eviction spent() const { return Eviction(evicted_ > 0); }

  template <class Visit>
  __device__ void first_pass(Visit visit) {
    int load_buffer = 0;
#pragma unroll 1
    for (int round = -kTilesAhead; round < tiles_.team.rounds; ++round) {
      if (round >= 0) wait_for_tile();
      if (const int ahead = round + kTilesAhead; ahead < tiles_.team.rounds) {
        block_.start_load(tile(ahead, load_buffer), Eviction(evicted_ > 0 && ahead >= evicted_));
        if (++load_buffer == tiles_.buffers) load_buffer = 0;
      }
      commit_vector_copies();
      if (round < 0) continue;
      if (++buffer_ == tiles_.buffers) buffer_ = 0;
      visit(tile(round, buffer_));
    }
  }

  template <class Visit>
  __device__ void second_pass(Visit visit) {
#pragma unroll 1
    for (int round = tiles_.team.rounds - 1; round >= 0; --round) {
      if (evicted_ > 0) {
        wait_for_tile();
        if (const int ahead = round - kTilesAhead; ahead >= 0 && ahead < evicted_) {
          const int free = buffer_ - kTilesAhead + (buffer_ < kTilesAhead ? tiles_.buffers : 0);
          block_.start_load(tile(ahead, free), spent());
        }
        commit_vector_copies();
      }
      visit(tile(round, buffer_));
      if (--buffer_ < 0) buffer_ = tiles_.buffers - 1;
    }
  }

 private:
  // The barrier also frees the buffer that the last step used.
  __device__ static void wait_for_tile() {
    wait_for_vector_copies<kTilesAhead - 1>();
    __syncthreads();
  }

  __device__ auto tile(int round, int buffer) const {
    return block_.tile(round * tiles_.team.size + rank_, buffer);
  }

  const Block& block_;
  const TileGeometry& tiles_;
  int rank_;
  int evicted_;  // tiles that must be read again
  int buffer_ = -1;
};

}  // namespace opbench::cuda
