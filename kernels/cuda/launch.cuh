#pragma once

// Runs a SliceOp with the kernel that a plan names.

#include <array>
#include <bit>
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

struct Launch {
  const AxisView& view;
  const Plan& plan;
  cudaStream_t stream;

  template <class Op>
  void operator()(const Op& op) const {
    std::visit([&](const auto& walk) { start(op, walk); }, plan.walk);
  }

  // For an operator that has no tile kernels.
  template <class Op>
  void rows(const Op& op) const {
    if (const auto* walk = std::get_if<ShortRows>(&plan.walk)) return start(op, *walk);
    start(op, std::get<LongRows>(plan.walk));
  }

 private:
  template <class Op>
  void start(const Op& op, const ShortRows& walk) const {
    with_power_of_two<Op::kMostVectors>(walk.vectors, [&](auto vectors) {
      constexpr int kVectors = decltype(vectors)::value;
      with_power_of_two<most_short_rows(kVectors)>(walk.rows, [&](auto rows) {
        start_kernel(short_rows_kernel<Op, kVectors, decltype(rows)::value>, op, view.outer,
                     static_cast<int>(view.dim), std::countr_zero<unsigned>(walk.lanes));
      });
    });
  }

  template <class Op>
  void start(const Op& op, const LongRows& walk) const {
    with_power_of_two<Op::kMostVectors>(walk.vectors, [&](auto vectors) {
      start_kernel(long_rows_kernel<Op, decltype(vectors)::value>, op, view.dim, walk.chunk,
                   plan.team, Divisor(plan.team.size));
    });
  }

  template <class Op>
  void start(const Op& op, const Tiles& walk) const {
    const TileGeometry geometry(view, plan, walk, kVectorElements<typename Op::Element>);
    if constexpr (sizeof(typename Op::Element) == 2) {
      if (walk.skewed()) {
        return start_kernel(shared_tiles_kernel<Op, kMaxTileWidth, true>, op, geometry);
      }
    }
    if (walk.staged_store) return start_kernel(tiles_kernel<Op, 1, true>(walk), op, geometry);
    with_power_of_two<kMaxTileWidth>(walk.width, [&](auto width) {
      start_kernel(tiles_kernel<Op, decltype(width)::value, false>(walk), op, geometry);
    });
  }

  template <class Op, int Width, bool Staged>
  auto tiles_kernel(const Tiles& walk) const {
    return walk.owns_whole_slices(view) ? private_tiles_kernel<Op, Width, Staged>
                                        : shared_tiles_kernel<Op, Width, Staged>;
  }

  template <class... Parameters>
  void start_kernel(void (*kernel)(Parameters...),
                    const std::type_identity_t<Parameters>&... arguments) const {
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
};

}  // namespace opbench::cuda
