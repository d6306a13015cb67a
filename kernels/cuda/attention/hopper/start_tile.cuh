#pragma once

#include <cutlass/cuda_host_adapter.hpp>

#include "kernels/cuda/attention/hopper/kernel.cuh"
#include "kernels/cuda/attention/hopper/start.cuh"
#include "kernels/cuda/start_kernel.cuh"

namespace opbench::cuda {

// Of 16-bit matrices whose rows are padded to whole vectors.
inline CUtensorMap map_matrices(const void* data, std::uint64_t matrices, std::uint64_t rows,
                                std::uint64_t columns, unsigned box_rows) {
  const std::uint64_t row_bytes = round_up(2 * columns, kVectorBytes);
  const std::array<cuuint64_t, 3> sizes{columns, rows, matrices};
  const std::array<cuuint64_t, 2> strides{row_bytes, rows * row_bytes};
  const std::array<cuuint32_t, 3> box{kSlabColumns, box_rows, 1};
  const std::array<cuuint32_t, 3> steps{1, 1, 1};
  CUtensorMap map;
  if (CUTLASS_CUDA_DRIVER_WRAPPER_CALL(cuTensorMapEncodeTiled)(
          &map, CU_TENSOR_MAP_DATA_TYPE_UINT16, 3, const_cast<void*>(data), sizes.data(),
          strides.data(), box.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
          CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
          CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) != CUDA_SUCCESS)
    throw std::runtime_error("the driver refused a tensor's layout for TMA");
  return map;
}

template <class T, int KeyCount = kStoredKeys>
void store_scores(const AttentionArguments& arguments, TensorMaps maps, const void* keys, int tiles,
                  cudaStream_t stream) {
  if constexpr (KeyCount == kStoredKeys) {
    if (2 * std::int64_t{tiles} * ceil_div(arguments.keys, KeyCount) <=
        current_device_limits().multiprocessors)
      return store_scores<T, KeyCount / 2>(arguments, maps, keys, tiles, stream);
  }
  maps.k = map_matrices(
      keys, arguments.problem.heads() * Pipeline<ScoresShared<T, KeyCount>::kTile>::kParts,
      arguments.keys, arguments.head_dim, KeyCount);
  const Divisor key_tiles(ceil_div(arguments.keys, KeyCount));
  const Plan grid{.threads = kStoredThreads + kWarp,
                  .groups = std::int64_t{tiles} * key_tiles.value,
                  .shared_bytes = sizeof(ScoresShared<T, KeyCount>)};
  start_kernel(grid, stream, scores_kernel<T, KeyCount>, arguments, maps, key_tiles);
}

template <class T, int Index>
void start_tile(AttentionArguments arguments, const AttentionPlan& plan,
                const HopperOperands& operands, cudaStream_t stream) {
  constexpr HopperTile kTile = kHopperTiles[Index];
  static_assert(sizeof(HopperShared<kTile>) <= 226 * 1024);
  const std::int64_t matrices = arguments.problem.heads() * Pipeline<kTile>::kParts;
  const TensorMaps maps{
      map_matrices(operands[0], matrices, arguments.rows, arguments.head_dim, kGroupRows),
      map_matrices(operands[1], matrices, arguments.keys, arguments.head_dim, kTile.keys),
      map_matrices(operands[2], matrices, arguments.keys, arguments.v_dim, kTile.keys)};
  for (const AttentionSchedule& pass : passes_of(plan)) {
    arguments.schedule = pass;
    if constexpr (kTile.head_dim == 0)
      store_scores<T>(arguments, maps, operands[1], pass.units / (pass.column_tiles * pass.splits),
                      stream);
    const Plan grid{.threads = (kTile.groups + 1) * kGroupThreads,
                    .groups = pass.blocks,
                    .shared_bytes = sizeof(HopperShared<kTile>)};
    start_kernel(grid, stream, hopper_attention_kernel<T, Index>, arguments, maps);
  }
}

template <class T>
void start_hopper_tile(const AttentionArguments& arguments, const AttentionPlan& plan,
                       const HopperOperands& operands, cudaStream_t stream) {
  const auto start_if_chosen = [&]<int Index>(std::integral_constant<int, Index>) {
    if constexpr (kHopperTiles[Index].is_f32 == std::is_same_v<T, float>) {
      if (plan.tile == Index) start_tile<T, Index>(arguments, plan, operands, stream);
    }
  };
  [&]<int... Index>(std::integer_sequence<int, Index...>) {
    (start_if_chosen(std::integral_constant<int, Index>()), ...);
  }(std::make_integer_sequence<int, kHopperTiles.size()>());
}

}  // namespace opbench::cuda
