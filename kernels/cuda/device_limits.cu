#include "kernels/cuda/device_limits.hpp"

#include <map>
#include <mutex>

#include "kernels/cuda/check.hpp"

namespace opbench::cuda {
namespace {

// Stands in for the real kernels in questions to the driver: it is built for the same targets.
__global__ void probe() {}

int largest_cluster(int shared_bytes) {
  cudaFuncAttributes built{};
  check(cudaFuncGetAttributes(&built, probe), "loading the kernels for this GPU");
  if (built.ptxVersion < 90) return 1;

  check(cudaFuncSetAttribute(probe, cudaFuncAttributeNonPortableClusterSizeAllowed, 1),
        "allowing large clusters");
  check(cudaFuncSetAttribute(probe, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes),
        "raising the shared memory limit");
  const cudaLaunchConfig_t one_block_each{
      .gridDim = 16, .blockDim = 1024, .dynamicSmemBytes = static_cast<size_t>(shared_bytes)};
  int size = 1;
  check(cudaOccupancyMaxPotentialClusterSize(&size, probe, &one_block_each), "sizing clusters");
  return size;
}

DeviceLimits query(int device) {
  const auto attribute = [device](cudaDeviceAttr name) {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, name, device), "reading a device attribute");
    return value;
  };
  const int shared_per_block = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  return {.multiprocessors = attribute(cudaDevAttrMultiProcessorCount),
          .shared_per_multiprocessor = attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor),
          .shared_per_block = shared_per_block,
          .max_cluster = largest_cluster(shared_per_block),
          .l2_bytes = attribute(cudaDevAttrL2CacheSize)};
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
