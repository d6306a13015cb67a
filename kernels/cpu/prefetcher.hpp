#pragma once

#include <hwy/cache_control.h>

#include <cstdint>

#include "kernels/cpu/tiling.hpp"

namespace opbench::cpu {

// Brings a tile into the cache, in address order and a vector at a time, so that a loop busy with
// arithmetic can keep memory busy too.
template <class T>
class Prefetcher {
 public:
  Prefetcher() = default;

  Prefetcher(const T* tensor, const Tiling& tiling, const Tile& tile)
      : first_(tensor + tile.offset),
        extent_(tile.extent),
        piece_(tiling.has_gaps() ? tile.columns : tile.extent),
        piece_step_(tiling.has_gaps() ? tiling.step : tile.extent),
        piece_end_(piece_) {}

  HWY_INLINE void advance(std::int64_t elements) {
    if (position_ >= extent_) return;
    hwy::Prefetch(first_ + position_);
    position_ += elements;
    if (position_ >= piece_end_) {
      // A misaligned piece reaches into one more cache line.
      hwy::Prefetch(first_ + piece_end_ - 1);
      piece_end_ += piece_step_;
      position_ = piece_end_ - piece_;
    }
  }

 private:
  const T* first_ = nullptr;
  std::int64_t extent_ = 0;
  std::int64_t piece_ = 0;
  std::int64_t piece_step_ = 0;
  std::int64_t piece_end_ = 0;
  std::int64_t position_ = 0;
};

}  // namespace opbench::cpu
