#pragma once

// What the simulated device tells the program that hosts it.

#include <cstdint>
#include <string>

namespace opbench_sim {

struct Counts {
  std::int64_t offchip_bytes = 0;  // that kernels' copies asked for
  double busiest_core = 0;         // its work over the mean: bytes copied, and bytes of operands
};

// Since the last call.
Counts take_counts();

// Keeps a fault for cnrtQueueSync and cnrtGetLastError, unless one is waiting already.
void record_fault(const std::string& message);
// The fault that is waiting, even if the kernel's own host code has seen and ignored it.
std::string take_fault();

}  // namespace opbench_sim
