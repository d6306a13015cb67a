#pragma once

// How attention is laid on the GPU. Host code only.

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <string>
#include <vector>

#include "kernels/cuda/attention/schedule.hpp"
#include "kernels/cuda/plan.hpp"

namespace opbench::cuda {

// The direct kernel's warps each take this much at a time.
inline constexpr int kWarpRows = 16;
inline constexpr int kWarpKeys = 32;
inline constexpr int kWarpColumns = 128;
inline constexpr int kMostDirectWarps = 8;
// Floats of a row of partial results in its shared memory: the columns, and the row's state.
inline constexpr int kDirectPitch = kWarpColumns + 4;

inline constexpr int kGroupRows = 64;  // for each warpgroup of the Hopper kernel

// One build of the Hopper kernel. With no head_dim, it takes scores that another kernel has stored.
struct HopperTile {
  bool is_f32;  // as two f16 parts
  int head_dim;
  int columns;
  int keys;
  int groups;
  int key_stages;
  int value_stages;
  double efficiency;        // its usual share of the best rate of any
  bool takes_mask = false;  // which costs registers

  [[nodiscard]] constexpr int rows() const { return groups * kGroupRows; }
};

// clang-format off
inline constexpr auto kHopperTiles = std::to_array<HopperTile>({
    {false, 64, 64, 192, 1, 4, 4, 0.5},
    {false, 64, 64, 128, 2, 3, 3, 0.6},
    {false, 64, 64, 128, 3, 3, 3, 0.72},
    {false, 96, 96, 128, 2, 2, 2, 0.82},
    {false, 96, 96, 96, 3, 2, 2, 0.88},
    {false, 128, 128, 128, 1, 3, 3, 0.62},
    {false, 128, 128, 128, 2, 2, 2, 0.95},
    {false, 192, 192, 96, 2, 2, 2, 1},
    {false, 256, 256, 64, 1, 3, 3, 0.65},
    {false, 256, 256, 80, 2, 2, 2, 1},
    {false, 512, 256, 64, 2, 1, 1, 0.95},
    {false, 64, 64, 128, 2, 3, 3, 0.4, true},
    {false, 128, 128, 128, 2, 2, 2, 0.6, true},
    {false, 256, 256, 64, 2, 2, 2, 0.75, true},
    {false, 0, 256, 64, 2, 1, 4, 0.6, true},
    {true, 64, 64, 128, 2, 2, 2, 0.85},
    {true, 64, 64, 64, 3, 4, 4, 0.85},
    {true, 96, 96, 80, 2, 2, 2, 0.9},
    {true, 128, 128, 64, 1, 3, 3, 0.72},
    {true, 128, 128, 64, 2, 3, 2, 0.93},
    {true, 192, 96, 64, 2, 2, 1, 0.88},
    {true, 256, 128, 64, 2, 1, 1, 0.95},
    {true, 64, 64, 96, 2, 2, 2, 0.6, true},
    {true, 128, 128, 64, 2, 3, 2, 0.68, true},
    {true, 0, 64, 128, 2, 1, 4, 0.6, true},
    {true, 0, 128, 64, 2, 1, 4, 0.65, true},
});
// clang-format on

// Stored scores come in tiles of this size. There is room for one more, which a step that has no
// keys may read.
inline constexpr int kStoredRows = 128;
inline constexpr int kStoredKeys = 128;
OPBENCH_HOST_DEVICE constexpr std::int64_t stored_keys(std::int64_t keys) {
  return round_up(keys, kStoredKeys) + kStoredKeys;
}

// For the pass that splits f32 tensors. Values under 2 units are lifted to the top of f16's range.
inline constexpr float kPartLift = 0x1p13F;
inline constexpr int kWidestSplit = 1024;
inline constexpr int kMostUnitParts = 32;

// From one head's units to the next. A tile may read those of columns that v does not have.
inline int unit_pitch(const AttentionProblem& problem) {
  return static_cast<int>(std::bit_ceil<std::uint64_t>(
      std::max<std::int64_t>({problem.head_dim, problem.v_dim + 127})));
}

struct AttentionWorkload {
  AttentionProblem problem;
  bool aligned = true;  // q, k, v and y start on vector boundaries

  [[nodiscard]] bool has_whole_vectors() const {
    const int vector = kVectorBytes / size_of(problem.dtype);
    return aligned && problem.head_dim % vector == 0 && problem.v_dim % vector == 0;
  }
};

struct AttentionPlan {
  int tile = -1;  // of kHopperTiles, or none for the direct kernel
  int key_warps = 1;
  AttentionSchedule schedule;
  int tiles_in_pass = 0;         // of rows, if scores are stored
  bool copies_operands = false;  // TMA needs them in 16 bits, with every row aligned

  [[nodiscard]] bool is_direct() const { return tile < 0; }
  [[nodiscard]] int row_warps() const { return schedule.rows / kWarpRows; }
};

// Where each thing lies in the workspace, in bytes.
struct AttentionWorkspace {
  std::size_t partial_results = 0;
  std::int64_t partial_pitch = 0;  // in floats: the columns, and then the row's state
  std::size_t stored_scores = 0;
  std::array<std::size_t, 3> copies{};  // of q, k and v
  // For f32 in two parts.
  std::size_t row_units = 0;
  std::size_t column_units = 0;
  std::size_t column_exponents = 0;
  std::size_t is_too_wide = 0;
  int unit_parts = 0;
  std::size_t bytes = 0;

  AttentionWorkspace(const AttentionProblem& problem, const AttentionPlan& plan);
};

// All give right results; the work must not be empty. Throws if a size is past the kernels' limits.
std::vector<AttentionPlan> possible_plans(const AttentionWorkload& work,
                                          const DeviceLimits& device);
// Those of them that are worth considering.
std::vector<AttentionPlan> candidate_plans(const AttentionWorkload& work,
                                           const DeviceLimits& device);

std::array<double, 28> cost_terms(const AttentionWorkload& work, const AttentionPlan& plan,
                                  const DeviceLimits& device);
double plan_cost(const AttentionWorkload& work, const AttentionPlan& plan,
                 const DeviceLimits& device);
AttentionPlan best_plan(const AttentionWorkload& work, const DeviceLimits& device);

// The schedule of each launch.
std::vector<AttentionSchedule> passes_of(const AttentionPlan& plan);

// A direct plan that needs no workspace.
AttentionPlan plain_plan(const AttentionProblem& problem);

std::string describe(const AttentionPlan& plan);

}  // namespace opbench::cuda
