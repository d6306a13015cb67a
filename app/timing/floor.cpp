#include "app/timing/floor.hpp"

#include <algorithm>

#include "app/timing/sampler.hpp"
#include "kernels/arithmetic.hpp"

namespace opbench {
namespace {

constexpr std::size_t kPage = 4096;

}  // namespace

Copies::Copies(Backend& backend, std::size_t operator_bytes, bool hot_cache) : backend_(&backend) {
  const MemoryTraits traits = backend.memory_traits();
  const std::size_t each_way = round_up(ceil_div(operator_bytes, 2), kBlockAlignment);
  floor_bytes_ = std::min(each_way, round_up(traits.largest_floor_copy, kBlockAlignment));
  floor_stride_ = round_up(floor_bytes_, kPage);
  scale_ = static_cast<double>(each_way) / static_cast<double>(floor_bytes_);
  if (hot_cache) return;
  clear_bytes_ = round_up(traits.cache_bytes, kPage);
  floor_sets_ = buffer_sets_for(2 * floor_bytes_, traits.cache_bytes);
}

std::size_t Copies::memory_bytes() const {
  return 2 * (clear_bytes_ + floor_sets_ * floor_stride_);
}

void Copies::use_memory(std::byte* memory) {
  memory_ = memory;
  // Pages that were never written all share one page of zeros, which is too quick to read.
  backend_->fill({memory, memory_bytes()}, 0x3c5a);
}

void Copies::clear_cache() const {
  if (clear_bytes_ > 0) backend_->copy(memory_ + clear_bytes_, memory_, clear_bytes_);
}

Batch Copies::floor_batch(int launches) const {
  return {[this] { clear_cache(); },
          [this, launches] {
            for (int i = 0; i < launches; ++i) {
              std::byte* from = memory_ + 2 * (clear_bytes_ + i % floor_sets_ * floor_stride_);
              backend_->copy(from + floor_stride_, from, floor_bytes_);
            }
          }};
}

}  // namespace opbench
