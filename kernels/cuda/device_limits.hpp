#pragma once

#include <array>
#include <cstdint>

namespace opbench::cuda {

inline constexpr int kMaxCluster = 16;

#ifdef OPBENCH_HOPPER
inline constexpr bool kBuiltForHopper = true;
#else
inline constexpr bool kBuiltForHopper = false;
#endif

// What the planner needs to know about a GPU.
struct DeviceLimits {
  int multiprocessors = 0;
  int shared_per_multiprocessor = 0;
  int shared_per_block = 0;
  int max_cluster = 1;  // 1 where the GPU, or the code built for it, has no clusters
  std::int64_t l2_bytes = 0;
  bool overlaps_launches = false;  // programmatic dependent launch
  // How many run at once, with a multiprocessor for each block.
  std::array<int, kMaxCluster + 1> clusters_of_size{};
  bool has_warpgroup_products = false;  // only Hopper does, in a build that had CuTe
};

// Asks the driver once for each device. Throws on a CUDA error.
DeviceLimits current_device_limits();

}  // namespace opbench::cuda
