#include "reference/tensor.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <stdexcept>

#include "reference/number_format.hpp"
#include "reference/usage_error.hpp"

namespace opbench {

Memory allocate_host(std::size_t bytes) {
  bytes = std::max<std::size_t>(bytes, 1);
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) fail<std::runtime_error>("out of host memory for {} bytes", bytes);
  madvise(start, bytes, MADV_HUGEPAGE);  // only a hint, so a refusal does not matter
  return {static_cast<std::byte*>(start), [bytes](std::byte* memory) { munmap(memory, bytes); }};
}

double HostTensor::at(std::int64_t offset) const {
  double value = 0;
  gather(type.dtype, data(), {&offset, 1}, &value);
  return value;
}

}  // namespace opbench
