#pragma once

// Picks a kernel's instantiation, and launches it as a plan says.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <array>
#include <stdexcept>
#include <type_traits>

#include "kernels/cuda/check.hpp"
#include "kernels/cuda/plan.hpp"
#include "kernels/element_type.hpp"

namespace opbench::cuda {

template <class Visit>
void with_element_type(Dtype dtype, Visit visit) {
  with_element_type_of<__half, __nv_bfloat16>(dtype, visit);
}

// Calls visit with `value`, a power of two up to Largest, as a compile-time constant.
template <int Largest, class Visit>
void with_power_of_two(int value, Visit visit) {
  if (value == Largest) return visit(std::integral_constant<int, Largest>{});
  if constexpr (Largest > 1) {
    with_power_of_two<Largest / 2>(value, visit);
  } else {
    throw std::logic_error("no kernel was built for this plan");
  }
}

template <class AnyPlan, class... Parameters>
void start_kernel(const AnyPlan& plan, cudaStream_t stream, void (*kernel)(Parameters...),
                  const std::type_identity_t<Parameters>&... arguments) {
  constexpr int kSharedWithoutAsking = 47 * 1024;
  constexpr int kPortableCluster = 8;
  const DeviceLimits device = current_device_limits();
  if (plan.shared_bytes > kSharedWithoutAsking) {
    // Always the same value, so that threads launching different plans cannot undercut each
    // other.
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               device.shared_per_block),
          "raising the shared memory limit");
  }
  std::array<cudaLaunchAttribute, 2> attributes{};
  unsigned count = 0;
  if (plan.team.spans_grid) {
    attributes[count].id = cudaLaunchAttributeCooperative;
    attributes[count++].val.cooperative = 1;
  } else if (plan.team.size > 1) {
    attributes[count].id = cudaLaunchAttributeClusterDimension;
    attributes[count++].val.clusterDim = {static_cast<unsigned>(plan.team.size), 1, 1};
    if (plan.team.size > kPortableCluster) {
      check(cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1),
            "allowing large clusters");
    }
  }
  if (device.overlaps_launches) {
    attributes[count].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[count++].val.programmaticStreamSerializationAllowed = 1;
  }
  const cudaLaunchConfig_t config{.gridDim = static_cast<unsigned>(plan.blocks()),
                                  .blockDim = static_cast<unsigned>(plan.threads),
                                  .dynamicSmemBytes = static_cast<size_t>(plan.shared_bytes),
                                  .stream = stream,
                                  .attrs = attributes.data(),
                                  .numAttrs = count};
  check(cudaLaunchKernelEx(&config, kernel, arguments...), "launching the kernel");
}

}  // namespace opbench::cuda
