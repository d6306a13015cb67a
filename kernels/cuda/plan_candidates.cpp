#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "kernels/arithmetic.hpp"
#include "kernels/cuda/plan.hpp"

namespace opbench::cuda {
namespace {

using std::int64_t;

constexpr int kKiB = 1024;
// The driver's own kilobyte, and room for the kernels' static arrays.
constexpr int kReservedSharedBytes = kKiB + 512;
constexpr int64_t kMaxBlocks = (int64_t{1} << 31) - 1;

class Candidates {
 public:
  Candidates(const Workload& work, const DeviceLimits& device) : work_(work), device_(device) {
    if (view_.inner == 1) {
      add_short_rows();
      add_long_rows();
    }
    add_tiles();
  }

  std::vector<Plan> take() { return std::move(plans_); }

 private:
  void add(const Plan& plan) {
    if (plan.blocks() <= kMaxBlocks) plans_.push_back(plan);
  }

  // The ways for blocks that hold one chunk each to cover `chunks` chunks of every group.
  [[nodiscard]] std::vector<Team> teams(int64_t chunks, int64_t groups, int resident) const {
    if (chunks == 1) return {Team{}};
    std::vector<Team> found;
    const auto add_team = [&](int64_t limit, bool spans_grid) {
      const int64_t size = std::min(chunks, limit);
      found.push_back(
          {static_cast<int>(size), spans_grid, static_cast<int>(ceil_div(chunks, size))});
    };
    add_team(device_.max_cluster, false);
    if (chunks > device_.max_cluster && device_.max_cluster > 4) add_team(4, false);
    for (int per_multiprocessor = resident; per_multiprocessor >= 1; per_multiprocessor /= 2) {
      const int64_t limit = int64_t{per_multiprocessor} * device_.multiprocessors / groups;
      if (limit > 1 && (per_multiprocessor == resident || limit < chunks)) add_team(limit, true);
    }
    return found;
  }

  void add_short_rows() {
    // A row that starts or ends inside a vector needs a lane for each element left over.
    const int step = work_.aligned ? static_cast<int>(std::gcd(view_.dim, vector_)) : 1;
    const int64_t leftovers = std::min<int64_t>(view_.dim, 2 * (vector_ - step));
    for (int lanes = 1; lanes <= kWarp; lanes *= 2) {
      const int64_t needed = std::max<int64_t>(1, ceil_div(view_.dim / vector_, lanes));
      if (lanes < leftovers || needed > 8) continue;
      const auto vectors = static_cast<int>(std::bit_ceil(static_cast<unsigned>(needed)));
      for (const int rows : {1, 2, 4}) {
        if (rows > 1 && rows * vectors > 4) continue;
        for (const int threads : {128, 256}) {
          add({.walk = ShortRows{lanes, vectors, rows},
               .threads = threads,
               .groups = ceil_div(view_.outer, threads / lanes * rows)});
        }
      }
      if (needed == 1) break;
    }
  }

  void add_long_rows() {
    const int64_t row_vectors = view_.dim / vector_;
    if (row_vectors < kWarp) return;
    for (const int vectors : {1, 2, 4, 8}) {
      for (const int limit : {128, 256, kMaxThreads}) {
        const int64_t chunks = ceil_div(row_vectors, limit * vectors);
        if (chunks == 1 && limit > 128 && 2 * row_vectors <= int64_t{limit} * vectors) continue;
        for (const Team& team : teams(chunks, view_.outer, resident_blocks(limit, 0, device_))) {
          if (team.rounds > 1 && vectors < 4) continue;
          const auto chunk = static_cast<int>(
              round_up(ceil_div(row_vectors, int64_t{team.size} * team.rounds), kWarp));
          add({.walk = LongRows{vectors, chunk},
               .threads = round_up(ceil_div(chunk, vectors), kWarp),
               .groups = view_.outer,
               .team = team,
               .workspace_bytes = workspace(team, view_.outer, 1)});
        }
      }
    }
  }

  void add_tiles() {
    const int64_t row_bytes = view_.inner * work_.element_bytes;
    if (row_bytes <= 16 * kKiB) add_tiles_of_columns(static_cast<int>(view_.inner));
    for (int bytes = 32; bytes <= 16 * kKiB && bytes < row_bytes; bytes *= 2) {
      // Even strips, which start on cache lines or sectors where the rows do.
      const int64_t unit = std::clamp<int64_t>(std::gcd(row_bytes, bytes), kVectorBytes, 128);
      const int64_t even = round_up(ceil_div(row_bytes, ceil_div(row_bytes, bytes)), unit);
      add_tiles_of_columns(static_cast<int>(even / work_.element_bytes));
    }
  }

  void add_tiles_of_columns(int columns) {
    const int64_t strips = ceil_div(view_.inner, columns);
    if (strips > kMaxBlocks) return;
    const int widest = work_.aligned ? static_cast<int>(std::gcd(view_.inner, vector_)) : 1;
    // Rows keep their global alignment in shared memory, and never share a vector there.
    int pitch = columns;
    if (strips > 1 && widest < vector_) {
      pitch = columns + vector_ - widest;
      pitch += static_cast<int>((view_.inner % vector_ + vector_ - pitch % vector_) % vector_);
    }
    for (int width = widest; width >= std::max(1, widest / 2); width /= 2) {
      for (const int kib : {4, 8, 16, 24, 32, 48, 64, 100, 200}) {
        for (const int threads : {128, 256, kMaxThreads}) {
          const int elements_each = kib * kKiB / threads / work_.element_bytes;
          if (elements_each < 8 || elements_each > 256) continue;
          add_tiles_of_size({.columns = columns,
                             .strips = static_cast<int>(strips),
                             .pitch = pitch,
                             .width = width},
                            kib * kKiB, threads);
        }
      }
    }
  }

  void add_tiles_of_size(Tiles tiles, int budget, int threads) {
    const int64_t rows_that_fit = budget / (tiles.pitch * work_.element_bytes);
    const int lanes = tiles.columns / tiles.width;
    if (rows_that_fit == 0) return;
    const int64_t chunks = ceil_div(view_.dim, rows_that_fit);
    if (chunks > 1 && lanes > threads) return;
    if (chunks == 1 && tiles.strips == 1) {
      int64_t slabs = std::min(view_.outer, rows_that_fit / view_.dim);
      // Whole passes of the block over the tile's columns leave no thread idle.
      if (slabs * lanes > threads) {
        slabs = std::max<int64_t>(1, slabs * lanes / threads * threads / lanes);
      }
      tiles.slabs = static_cast<int>(slabs);
    }
    if (chunks == 1 && budget > 4 * kKiB && 3 * view_.dim * tiles.slabs < 2 * rows_that_fit) return;

    const int64_t groups = ceil_div(view_.outer, tiles.slabs) * tiles.strips;
    const int scratch_limit = 2 * threads * tiles.width * kStatisticBytes;
    const int resident = resident_blocks(threads, budget + scratch_limit, device_);
    for (const Team& team : teams(chunks, groups, resident)) {
      if (team.rounds > 1 && budget < 16 * kKiB) continue;
      add_tile_plan(tiles, threads, groups, team);
    }
  }

  void add_tile_plan(Tiles tiles, int threads, int64_t groups, const Team& team) {
    tiles.rows = static_cast<int>(ceil_div(view_.dim, int64_t{team.size} * team.rounds));
    const int units = tiles.slabs * tiles.columns / tiles.width;
    tiles.phases = ceil_div(tiles.rows, ceil_div(tiles.rows, std::max(1, threads / units)));
    threads = std::min(threads, round_up(units * tiles.phases, kWarp));
    const int slack = 2 * kVectorBytes;  // a tile may start and end inside a vector
    tiles.tile_bytes =
        round_up(tiles.slabs * tiles.rows * tiles.pitch * work_.element_bytes, kVectorBytes) +
        slack;

    const int slices = tiles.slabs * tiles.columns;
    const bool exchanges = tiles.phases > 1 || tiles.rows < view_.dim;
    const int scratch = exchanges ? slices * ((tiles.phases | 1) + 1) * kStatisticBytes : 0;
    const int shared_bytes = tiles.tile_bytes + scratch;
    const int64_t capacity =
        int64_t{resident_blocks(threads, shared_bytes, device_)} * device_.multiprocessors;
    if (shared_bytes > device_.shared_per_block || capacity == 0) return;
    if (team.spans_grid && groups * team.size > capacity) return;

    for (const bool staged : {false, true}) {
      if (staged && tiles.width == vector_ && tiles.slabs == 1) continue;
      if (!staged && tiles.slabs > 1 && tiles.columns * tiles.phases * work_.element_bytes < 16)
        continue;
      tiles.staged_store = staged;
      add({tiles, threads, groups, team, shared_bytes, workspace(team, groups, slices)});
    }
  }

  static std::size_t workspace(const Team& team, int64_t groups, int slices) {
    return team.spans_grid ? groups * team.size * slices * kStatisticBytes : 0;
  }

  Workload work_;
  DeviceLimits device_;
  AxisView view_ = work_.view;
  int vector_ = work_.vector_elements();
  std::vector<Plan> plans_;
};

}  // namespace

int resident_blocks(int threads, int shared_bytes, const DeviceLimits& device) {
  constexpr int kFewestBlockSlots = 16;  // compute capability 8.6
  return std::min({kFewestBlockSlots, kMaxThreads * kMinResidentBlocks / threads,
                   device.shared_per_multiprocessor / (shared_bytes + kReservedSharedBytes)});
}

std::vector<Plan> candidate_plans(const Workload& work, const DeviceLimits& device) {
  return Candidates(work, device).take();
}

}  // namespace opbench::cuda
