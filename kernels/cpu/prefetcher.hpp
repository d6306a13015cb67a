#pragma once

#include <hwy/cache_control.h>

#include <cstdint>

#include "kernels/cpu/tiling.hpp"

namespace opbench::cpu {

// Brings a tile into the cache, in address order and `Portion` elements at a time, so that a loop
// busy with arithmetic can keep memory busy too.
template <class T, std::int64_t Portion>
class Prefetcher {
 public:
  Prefetcher() = default;

  Prefetcher(const T* tensor, const Tiling& tiling, const Tile& tile)
      : first_(tensor + tile.offset),
        limit_(tile.extent - Portion),
        piece_(tiling.has_gaps() ? tile.columns : tile.extent),
        piece_step_(tiling.has_gaps() ? tiling.step : tile.extent),
        piece_end_(piece_) {}

  HWY_INLINE void advance() {
    constexpr std::int64_t kLineElements = 64 / sizeof(T);
    if (position_ > limit_) return;
    for (std::int64_t i = 0; i < Portion; i += kLineElements) hwy::Prefetch(first_ + position_ + i);
    position_ += Portion;
    if (HWY_UNLIKELY(position_ >= piece_end_)) {
      // A misaligned piece reaches into one more cache line.
      hwy::Prefetch(first_ + piece_end_ - 1);
      piece_end_ += piece_step_;
      position_ = piece_end_ - piece_;
    }
  }

 private:
  const T* first_ = nullptr;
  std::int64_t limit_ = -1;
  std::int64_t piece_ = 0;
  std::int64_t piece_step_ = 0;
  std::int64_t piece_end_ = 0;
  std::int64_t position_ = 0;
};

}  // namespace opbench::cpu
