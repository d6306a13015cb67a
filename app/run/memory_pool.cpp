#include "app/run/memory_pool.hpp"

#include "app/system/host.hpp"
#include "kernels/arithmetic.hpp"
#include "reference/usage_error.hpp"

namespace opbench {
namespace {

// Growing in steps spares a sweep of slowly rising sizes an allocation for each case.
constexpr std::size_t kStep = std::size_t{128} << 20;

void require(const char* where, std::size_t needed, std::size_t available) {
  if (needed <= available) return;
  fail<std::runtime_error>("out of {} memory: the case needs {}, and {} is free", where,
                           bytes_text(static_cast<double>(needed)),
                           bytes_text(static_cast<double>(available)));
}

}  // namespace

std::byte* MemoryPool::reserve(std::size_t bytes, std::size_t host_bytes) {
  if (bytes <= bytes_ && host_bytes <= available_host_bytes()) return memory_.get();
  memory_.reset();
  bytes_ = 0;
  bytes = round_up(bytes, kStep);
  if (backend_->memory_traits().is_host_memory) {
    host_bytes += bytes;
  } else {
    require("device", bytes, backend_->free_bytes());
  }
  require("host", host_bytes, available_host_bytes());
  memory_ = backend_->allocate(bytes);
  bytes_ = bytes;
  return memory_.get();
}

}  // namespace opbench
