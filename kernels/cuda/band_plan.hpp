#pragma once

// How rows that have values for each column, such as gamma, are laid on the GPU. A block keeps
// those values in shared memory and takes a band of rows, several at once and in several turns.
// Host code only, so it is tested without a GPU.

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "kernels/cuda/plan.hpp"

namespace opbench::cuda {

inline constexpr int kMaxBandThreads = 1024;
inline constexpr int kParcelBytes = 16;  // of any statistic
// Up to this many warps in a cluster each post their own statistic, which saves a step.
inline constexpr int kMostPosts = 64;
// Shared memory starts with room for statistics to meet in. The tables follow.
inline constexpr int kMeetingBytes = 2 * (kMaxBandThreads / kWarp + kMostPosts) * kParcelBytes;

// Outputs after the first are rare, and have fewer and slower kernels.
enum class Results : std::uint8_t { floats, codes, several, gradients };

// The kernels that are built. A pack is one access: a vector, or a single element.
inline constexpr int kMostHeldElements = 32;
inline constexpr int kMostGradientElements = 16;
inline constexpr int kSinglePacks = 8;
inline constexpr int kRareVectors = 2;  // for several outputs, and for rows that are read again
inline constexpr int kRereadThreads = 256;
inline constexpr int kRereadBlocks = 2;  // on a multiprocessor
// Columns that a thread loads together when it cannot load them as a vector.
inline constexpr int kColumnBatch = 4;

// With one input, a thread has the registers to load its next row while it works on this one.
constexpr bool loads_early(int inputs) { return inputs == 1; }

// How many threads fit on a multiprocessor, given the registers that each needs.
constexpr int band_threads(int width, int packs, int inputs, Results results) {
  const int elements = packs * (width == 1 ? 2 : width);
  if (results == Results::gradients) return elements <= 8 ? 768 : 512;
  const bool is_lean = results == Results::floats;
  if (elements <= 16 && results == Results::several) return 640;
  if (elements <= 8 || (elements <= 16 && width == 8)) return is_lean ? kMaxBandThreads : 768;
  if (elements <= 16) return is_lean || width == 1 ? 768 : 640;
  return width == 8 && (is_lean || !loads_early(inputs)) ? 640 : 512;
}

struct BandWork {
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  int element_bytes = 4;
  bool aligned = true;  // every tensor shaped like x starts on a vector boundary
  int inputs = 1;
  int tables = 0;      // f32 values kept for each column
  int reductions = 1;  // of each row
  Results results = Results::floats;
  bool pairs_lanes = false;  // neighbouring lanes share a byte of the output
  double bytes_per_element = 0;
  double bytes_per_column = 0;

  [[nodiscard]] int vector_elements() const { return kVectorBytes / element_bytes; }

  // Counts a tensor shaped like x, if it is present.
  void walk(const void* tensor, double its_element_bytes) {
    if (tensor == nullptr) return;
    aligned = aligned && is_vector_aligned(tensor);
    bytes_per_element += its_element_bytes;
  }
};

struct BandPlan {
  int width = 1;  // elements in a pack
  int packs = 1;  // the most that a thread holds
  int lanes = 1;  // threads for a row in each block: a power of two up to a warp, or whole warps
  int chunk = 0;  // packs for each block and round
  int turns = 1;
  int period = 1;  // a block's rows are this far apart, so that all are aligned alike
  int span = 1;    // groups that take their turns side by side, a multiple of the period
  int ahead = 0;   // how many waves of turns early a row is asked into L2
  int threads = 0;
  std::int64_t groups = 0;
  Team team;
  int record_bytes = 0;  // of all the tables, for one pack
  int shared_bytes = 0;
  int first_wave = 0;  // of blocks
  // A gradient may have further blocks that read the tensors again, for dgamma and dbeta alone.
  // Each has a strip of `column_lanes` times four columns, and the rows then leave no partial sums.
  std::int64_t column_blocks = 0;
  int column_lanes = 0;

  [[nodiscard]] int rows_at_once() const { return threads / lanes; }
  [[nodiscard]] std::int64_t row_blocks() const { return groups * team.size; }
  [[nodiscard]] std::int64_t blocks() const { return row_blocks() + column_blocks; }
  [[nodiscard]] std::int64_t parameter_parts() const { return column_blocks > 0 ? 1 : groups; }
  [[nodiscard]] std::size_t workspace_bytes() const {
    return team.spans_grid ? 2 * blocks() * kParcelBytes : 0;
  }
};

// How many of its blocks fit on one multiprocessor, and how many of its teams on the device.
int resident_blocks(const BandWork& work, const BandPlan& plan, const DeviceLimits& device);
std::int64_t resident_teams(const BandWork& work, const BandPlan& plan, const DeviceLimits& device);

// Every plan worth considering. All give right results; the work must not be empty.
std::vector<BandPlan> candidate_plans(const BandWork& work, const DeviceLimits& device);

BandPlan best_plan(const BandWork& work, const DeviceLimits& device);

// The best plans for tensors that are aligned, and that are not.
struct BandPlans {
  BandWork planned;
  BandPlan aligned;
  BandPlan unaligned;

  BandPlans(const BandWork& work, const DeviceLimits& device);
  // Throws if a call needs more than was planned for.
  [[nodiscard]] const BandPlan& for_work(const BandWork& work) const;
};

std::string describe(const BandPlan& plan);

}  // namespace opbench::cuda
