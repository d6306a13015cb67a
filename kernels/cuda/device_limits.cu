#include "kernels/cuda/device_limits.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "kernels/cuda/check.hpp"
#include "kernels/cuda/plan.hpp"

namespace opbench::cuda {
namespace {

// Stands in for the real kernels in questions to the driver: it is built for the same targets.
__global__ void probe() {}

bool runs_hopper_code() {
  cudaFuncAttributes built{};
  check(cudaFuncGetAttributes(&built, probe), "loading the kernels for this GPU");
  return built.ptxVersion >= 90;
}

void find_clusters(DeviceLimits& device) {
  const int shared_bytes = device.shared_per_block;
  check(cudaFuncSetAttribute(probe, cudaFuncAttributeNonPortableClusterSizeAllowed, 1),
        "allowing large clusters");
  check(cudaFuncSetAttribute(probe, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes),
        "raising the shared memory limit");
  cudaLaunchConfig_t one_block_each{.gridDim = kMaxCluster,
                                    .blockDim = 1024,
                                    .dynamicSmemBytes = static_cast<size_t>(shared_bytes)};
  int size = 1;
  check(cudaOccupancyMaxPotentialClusterSize(&size, probe, &one_block_each), "sizing clusters");
  device.max_cluster = std::min(size, kMaxCluster);
  cudaLaunchAttribute cluster{.id = cudaLaunchAttributeClusterDimension};
  one_block_each.attrs = &cluster;
  one_block_each.numAttrs = 1;
  for (size = 2; size <= device.max_cluster; ++size) {
    cluster.val.clusterDim = {static_cast<unsigned>(size), 1, 1};
    one_block_each.gridDim = size;
    check(cudaOccupancyMaxActiveClusters(&device.clusters_of_size[size], probe, &one_block_each),
          "counting clusters");
  }
}

DeviceLimits query(int device) {
  const auto attribute = [device](cudaDeviceAttr name) {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, name, device), "reading a device attribute");
    return value;
  };
  constexpr int kStaticSharedBytes = 1024;
  const int shared_per_block =
      attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) - kStaticSharedBytes;
  const bool hopper = runs_hopper_code();
  DeviceLimits limits{
      .multiprocessors = attribute(cudaDevAttrMultiProcessorCount),
      .shared_per_multiprocessor = attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor),
      .shared_per_block = shared_per_block,
      .max_cluster = 1,
      .l2_bytes = attribute(cudaDevAttrL2CacheSize),
      .overlaps_launches = hopper};
  if (hopper) find_clusters(limits);
  limits.has_warpgroup_products =
      kBuiltForHopper && hopper && attribute(cudaDevAttrComputeCapabilityMajor) == 9;
  return limits;
}

}  // namespace

DeviceLimits current_device_limits() {
  static std::mutex mutex;
  static std::map<int, DeviceLimits> known;
  int device = 0;
  check(cudaGetDevice(&device), "finding the current device");
  const std::scoped_lock lock(mutex);
  if (!known.contains(device)) known[device] = query(device);
  return known[device];
}

}  // namespace opbench::cuda
