#pragma once

#include "kernels/cuda/attention/plan.hpp"
#include "kernels/cuda/divisor.cuh"
#include "kernels/cuda/merge_columns.cuh"

namespace opbench::cuda {

// What every kernel of attention is told.
struct AttentionArguments {
  AttentionProblem problem;
  AttentionTensors tensors;
  AttentionSchedule schedule;
  Divisor queries;
  Divisor kv_heads;
  int rows;
  int keys;
  int head_dim;
  int v_dim;
  int merge_lanes;  // in the direct kernel
  float scale;
  // The softmax multiplies as it takes the exponential, unless the mask must do so earlier.
  bool mask_scales;
  bool mask_has_vectors;
  bool y_has_vectors;
  bool keys_fit_l2;  // otherwise what is asked in early may be gone again when it is wanted
  float* stored_scores;
  float* partial_results;
  std::int64_t partial_pitch;
  // Where the products are of scaled parts of f32 values.
  const float* row_units = nullptr;
  const float* column_units = nullptr;
  int unit_pitch = cuda::unit_pitch(problem);
  const int* only_if = nullptr;  // if not null, the kernel does nothing unless this is set

  AttentionArguments(const AttentionProblem& of, const AttentionTensors& on,
                     const AttentionPlan& plan, void* workspace)
      : problem(of),
        tensors(on),
        schedule(plan.schedule),
        queries(static_cast<int>(of.queries)),
        kv_heads(static_cast<int>(of.kv_heads)),
        rows(static_cast<int>(of.rows())),
        keys(static_cast<int>(of.keys)),
        head_dim(static_cast<int>(of.head_dim)),
        v_dim(static_cast<int>(of.v_dim)),
        merge_lanes(lanes_for_columns(std::min(schedule.rows, rows) * schedule.columns / 4,
                                      ceil_div(plan.key_warps, 4),
                                      plan.key_warps * plan.row_warps() * kWarp)),
        scale(static_cast<float>(of.scale)),
        mask_scales(of.mask == MaskType::additive || scale <= 0 || scale > 1),
        mask_has_vectors(of.mask_strides.key == 1 && of.keys % 8 == 0 &&
                         is_vector_aligned(on.mask)),
        y_has_vectors(is_vector_aligned(on.y) && of.v_dim % 4 == 0),
        keys_fit_l2(4 * bytes_of(of.dtype, of.heads() * of.keys * (of.head_dim + of.v_dim)) <=
                    current_device_limits().l2_bytes) {
    const AttentionWorkspace layout(of, plan);
    partial_results =
        reinterpret_cast<float*>(static_cast<char*>(workspace) + layout.partial_results);
    stored_scores = reinterpret_cast<float*>(static_cast<char*>(workspace) + layout.stored_scores);
    partial_pitch = layout.partial_pitch;
  }

  // Among the rows of all the heads.
  __device__ std::int64_t row_index(int head, int row) const {
    return std::int64_t{head} * rows + row;
  }
};

}  // namespace opbench::cuda
