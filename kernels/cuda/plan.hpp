#pragma once

// How a reduction over slices is laid on the GPU. Host code only, so it is tested without one.

#include <cstddef>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "kernels/cuda/device_limits.hpp"
#include "kernels/shape.hpp"

namespace opbench::cuda {

inline constexpr int kWarp = 32;
inline constexpr int kVectorBytes = 16;
inline constexpr int kStatisticBytes = 8;
// Launch bounds of every kernel, which caps them at 64 registers a thread.
inline constexpr int kMaxThreads = 512;
inline constexpr int kMinResidentBlocks = 2;

struct Workload {
  AxisView view;
  int element_bytes = 4;
  bool aligned = true;  // every tensor starts on a vector boundary

  [[nodiscard]] int vector_elements() const { return kVectorBytes / element_bytes; }
  [[nodiscard]] std::int64_t bytes() const { return view.elements() * element_bytes; }
};

// The blocks that share a group of slices. Each takes `rounds` chunks of the axis and keeps the
// last on chip, so with one round every element is read once.
struct Team {
  int size = 1;
  bool spans_grid = false;  // exchanges through the workspace, not through a cluster
  int rounds = 1;
};

// Contiguous rows, each in the registers of `lanes` lanes of one warp.
struct ShortRows {
  int lanes = 1;
  int vectors = 1;  // for each lane and row
  int rows = 1;     // for each lane
};

// Contiguous rows, each in the registers of one team.
struct LongRows {
  int vectors = 1;  // for each thread and round
  int chunk = 0;    // vectors for each block and round
};

// Any layout: `slabs` x `rows` x `columns` elements of [outer, dim, inner] in shared memory.
struct Tiles {
  int slabs = 1;
  int rows = 1;
  int columns = 1;
  int strips = 1;  // tiles across `inner`
  int pitch = 1;   // elements from one row to the next in shared memory
  int width = 1;   // columns for each thread
  int phases = 1;  // threads for each column
  int tile_bytes = 0;
  bool staged_store = false;  // results leave through shared memory
};

struct Plan {
  std::variant<ShortRows, LongRows, Tiles> walk;
  int threads = 0;
  std::int64_t groups = 0;
  Team team;
  int shared_bytes = 0;
  std::size_t workspace_bytes = 0;

  [[nodiscard]] std::int64_t blocks() const { return groups * team.size; }
};

// How many blocks of this size are sure to fit on one multiprocessor at once.
int resident_blocks(int threads, int shared_bytes, const DeviceLimits& device);

// Every plan worth considering. All give right results; the workload must not be empty.
std::vector<Plan> candidate_plans(const Workload& work, const DeviceLimits& device);

Plan best_plan(const Workload& work, const DeviceLimits& device);

std::string describe(const Plan& plan);

}  // namespace opbench::cuda
