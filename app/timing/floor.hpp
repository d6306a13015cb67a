#pragma once

#include <cstddef>

#include "app/backends/backend.hpp"

namespace opbench {

// The two copies that timing needs: one that clears the cache, and the floor, which moves as many
// bytes as the operator must.
class Copies {
 public:
  Copies(Backend& backend, std::size_t operator_bytes, bool hot_cache);

  [[nodiscard]] std::size_t memory_bytes() const;
  void use_memory(std::byte* memory);

  // Does nothing when timing hot. A copy leaves the cache half dirty, as a running kernel keeps it,
  // so a batch pays for as many earlier writes as it leaves unpaid.
  void clear_cache() const;

  [[nodiscard]] Batch floor_batch(int launches) const;
  // The operator's bytes over those that floor_batch moves in each launch.
  [[nodiscard]] double floor_scale() const { return scale_; }

 private:
  Backend* backend_;
  std::size_t clear_bytes_ = 0;  // each way, as are the next two
  std::size_t floor_bytes_ = 0;
  std::size_t floor_stride_ = 0;
  int floor_sets_ = 1;
  double scale_ = 1;
  std::byte* memory_ = nullptr;
};

}  // namespace opbench
