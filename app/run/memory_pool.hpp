#pragma once

#include <cstddef>

#include "app/backends/backend.hpp"

namespace opbench {

// Device memory kept from case to case, as mapping it costs more than a small case does.
class MemoryPool {
 public:
  explicit MemoryPool(Backend& backend) : backend_(&backend) {}

  // Throws, before allocating, unless there is room for this and for `host_bytes` on the host.
  std::byte* reserve(std::size_t bytes, std::size_t host_bytes);

 private:
  Backend* backend_;
  Memory memory_;
  std::size_t bytes_ = 0;
};

}  // namespace opbench
