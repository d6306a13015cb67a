#pragma once

// How a channel operator is laid on the GPU. Each thread takes its elements in steps, keeps those
// of the first steps in shared memory, and reads the rest again after the reduction. Host code
// only.

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "kernels/channels.hpp"
#include "kernels/cuda/band_plan.hpp"

namespace opbench::cuda {

inline constexpr int kMostRunThreads = 512;
inline constexpr int kMostStripThreads = 256;

// Packs of each input that a thread takes in a step.
constexpr int step_packs(bool in_runs, int width, int inputs) {
  if (in_runs) return 4 / inputs;
  return width == 1 ? 16 / inputs : 4;
}
constexpr int channel_vector(int element_bytes) { return element_bytes == 4 ? 4 : 8; }
// That fit on a multiprocessor.
constexpr int channel_threads(bool in_runs, int width) {
  if (in_runs || width == 1) return 1024;
  return width == 4 ? 768 : 512;
}

struct ChannelWork {
  ChannelLayout layout;
  int element_bytes = 4;
  int inputs = 1;
  bool reduces = true;
  bool sums_parameters = false;  // over the samples, apart from its slices' sums
  bool has_parameters = true;
  bool aligned = true;

  ChannelWork(const ChannelProblem& problem, bool tensors_are_aligned);

  [[nodiscard]] bool has_even_runs(int width) const {
    return aligned && layout.spatial % width == 0 && layout.spatial < 1 << 30;
  }

  // As strips see it, with `fold` positions as one, but for any left over. A batch norm's short
  // runs are groups of channels in one sample.
  [[nodiscard]] ChannelLayout side_by_side(int fold) const {
    if (!layout.has_runs())
      return {layout.samples(), layout.channels * fold, layout.positions() / fold, true, false,
              layout.group};
    return {1, layout.channels * layout.spatial, layout.batch, true, false, layout.spatial};
  }
};

// Where channels lie in runs, a crew of `across` lanes takes one of a run's `pieces` in each step,
// and a block has `down` crews for each of `slabs` slices.
//
// Otherwise the channels are cut into `pieces` strips. A block has `across` threads along a strip
// and `down` threads over its positions, for each of `slabs` samples.
struct ChannelPlan {
  bool in_runs = false;
  int width = 1;
  int fold = 1;  // positions that strips take as one, so that any number of channels makes vectors
  int across = 1;
  int down = 1;
  int slabs = 1;
  std::int64_t pieces = 1;
  int parts = 1;  // blocks that share a slice or strip
  int steps = 1;
  int held_steps = 0;
  int ahead = 0;          // how many steps early a thread asks its elements into L2
  bool is_local = true;   // no slice of a strip reaches into another block
  bool is_split = false;  // one launch reduces, and a second maps
  // A strip's blocks share the merging of their sums, and meet again. If not, each merges them all.
  bool merges_once = false;
  int threads = 0;
  std::int64_t groups = 0;
  Team team;
  int table_offset = 0;  // of a strip's coefficients, in shared memory
  int hold_offset = 0;
  int shared_bytes = 0;

  [[nodiscard]] std::int64_t blocks() const { return groups * parts; }
  // For statistics that pass between blocks.
  [[nodiscard]] std::size_t exchange_bytes(const ChannelWork& work) const;
  [[nodiscard]] std::int64_t parameter_parts(const ChannelWork& work) const;
};

// How a strip's sums are merged: in a block over each group's channels, and then between blocks.
struct StripMerging {
  int own_folds;  // positions that a block merges by itself
  int members;    // the most channels of a group in one strip
  int overlaps;   // the most strips that a group reaches into
  int touched;    // the most groups that a block leaves sums for
  int slices;     // how many of those can differ, as folded positions have the same slices
  int merged;     // how many of those it merges
  int entries;    // the sums that blocks leave for one slice

  StripMerging(const ChannelLayout& side_by_side, const ChannelPlan& plan);
};

// Each thread of a strip has its slices to itself, and needs no others' help.
inline bool is_direct(const ChannelWork& work, const ChannelPlan& plan) {
  return !plan.in_runs && !work.has_parameters && plan.down == 1 && plan.fold == 1;
}

int resident_blocks(const ChannelPlan& plan, const DeviceLimits& device);

// Every plan worth considering. All give right results; the work must not be empty.
std::vector<ChannelPlan> candidate_plans(const ChannelWork& work, const DeviceLimits& device);

std::array<double, 36> cost_terms(const ChannelWork& work, const ChannelPlan& plan,
                                  const DeviceLimits& device);
double plan_cost(const ChannelWork& work, const ChannelPlan& plan, const DeviceLimits& device);
ChannelPlan best_plan(const ChannelWork& work, const DeviceLimits& device);

std::string describe(const ChannelPlan& plan);

}  // namespace opbench::cuda
