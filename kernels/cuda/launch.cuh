#pragma once

// Runs a SliceOp with the kernel that a plan names.

#include <type_traits>
#include <variant>

#include "kernels/cuda/check.hpp"
#include "kernels/cuda/plan.hpp"
#include "kernels/cuda/rows.cuh"
#include "kernels/cuda/tiles.cuh"
#include "kernels/dtype.hpp"

namespace opbench::cuda {

template <class Visit>
void with_element_type(Dtype dtype, Visit visit) {
  switch (dtype) {
    case Dtype::f32:
      return visit(float{});
    case Dtype::f16:
      return visit(__half{});
    case Dtype::bf16:
      return visit(__nv_bfloat16{});
  }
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

template <class... Parameters>
void launch_kernel(void (*kernel)(Parameters...), const Plan& plan, cudaStream_t stream,
                   const std::type_identity_t<Parameters>&... arguments) {
  constexpr int kDefaultSharedLimit = 48 * 1024;
  constexpr int kPortableCluster = 8;
  if (plan.shared_bytes > kDefaultSharedLimit) {
    // Always the same value, so that threads launching different plans cannot undercut each other.
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               current_device_limits().shared_per_block),
          "raising the shared memory limit");
  }
  cudaLaunchAttribute team{};
  if (plan.team.spans_grid) {
    team.id = cudaLaunchAttributeCooperative;
    team.val.cooperative = 1;
  } else {
    team.id = cudaLaunchAttributeClusterDimension;
    team.val.clusterDim = {static_cast<unsigned>(plan.team.size), 1, 1};
    if (plan.team.size > kPortableCluster) {
      check(cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1),
            "allowing large clusters");
    }
  }
  const cudaLaunchConfig_t config{.gridDim = static_cast<unsigned>(plan.blocks()),
                                  .blockDim = static_cast<unsigned>(plan.threads),
                                  .dynamicSmemBytes = static_cast<size_t>(plan.shared_bytes),
                                  .stream = stream,
                                  .attrs = &team,
                                  .numAttrs = plan.team.size > 1 ? 1U : 0U};
  check(cudaLaunchKernelEx(&config, kernel, arguments...), "launching the kernel");
}

template <class Op>
void launch_walk(const Op& op, const ShortRows& walk, const Plan& plan, cudaStream_t stream) {
  with_power_of_two<8>(walk.vectors, [&](auto vectors) {
    constexpr int kVectors = decltype(vectors)::value;
    with_power_of_two<ceil_div(4, kVectors)>(walk.rows, [&](auto rows) {
      launch_kernel(short_rows_kernel<Op, kVectors, decltype(rows)::value>, plan, stream, op,
                    walk.lanes);
    });
  });
}

template <class Op>
void launch_walk(const Op& op, const LongRows& walk, const Plan& plan, cudaStream_t stream) {
  with_power_of_two<8>(walk.vectors, [&](auto vectors) {
    launch_kernel(long_rows_kernel<Op, decltype(vectors)::value>, plan, stream, op, plan.team,
                  walk.chunk);
  });
}

template <class Op>
void launch_walk(const Op& op, const Tiles& walk, const Plan& plan, cudaStream_t stream) {
  constexpr int kVector = kVectorElements<typename Op::Element>;
  const TileGeometry tiles(walk, plan.threads, kVector);
  with_power_of_two<kVector>(walk.width, [&](auto width) {
    constexpr int kWidth = decltype(width)::value;
    if (walk.phases == 1 && walk.rows == op.view.dim) {
      launch_kernel(private_tiles_kernel<Op, kWidth>, plan, stream, op, tiles);
    } else {
      launch_kernel(shared_tiles_kernel<Op, kWidth>, plan, stream, op, plan.team, tiles);
    }
  });
}

template <class Op>
void launch(const Op& op, const Plan& plan, cudaStream_t stream) {
  std::visit([&](const auto& walk) { launch_walk(op, walk, plan, stream); }, plan.walk);
}

}  // namespace opbench::cuda
