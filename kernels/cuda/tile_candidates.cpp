#include <algorithm>
#include <bit>
#include <utility>

#include "kernels/arithmetic.hpp"
#include "kernels/cuda/candidates.hpp"

namespace opbench::cuda {
namespace {

using std::int64_t;

constexpr int kKiB = 1024;

// Each step fixes more of a Tiles and tries a few values of the next field.
class TilePlanner {
 public:
  TilePlanner(const Workload& work, const DeviceLimits& device, std::vector<Plan>& plans)
      : work_(work), device_(device), plans_(plans) {}

  void choose_columns() {
    constexpr int kWidestRow = 16 * kKiB;
    const int64_t row_bytes = view_.inner * work_.element_bytes;
    if (row_bytes <= kWidestRow) choose_width(static_cast<int>(view_.inner));
    for (int bytes = 32; bytes <= kWidestRow && bytes < row_bytes; bytes *= 2) {
      // Even strips, which start on cache lines or sectors where the rows do.
      const auto unit = std::clamp<int64_t>(std::gcd(row_bytes, bytes), kVectorBytes, kLineBytes);
      const int64_t even = round_up(ceil_div(row_bytes, ceil_div(row_bytes, bytes)), unit);
      const auto columns = static_cast<int>(even / work_.element_bytes);
      if (ceil_div(view_.inner, columns) <= kMaxBlocks) choose_width(columns);
    }
  }

 private:
  // Rows keep their global alignment in shared memory, and never share a vector there.
  [[nodiscard]] Tiles strip_of(int columns) const {
    int pitch = columns + vector_ - aligned_;
    pitch += static_cast<int>((view_.inner % vector_ + vector_ - pitch % vector_) % vector_);
    return {.columns = columns,
            .strips = static_cast<int>(ceil_div(view_.inner, columns)),
            .pitch = pitch};
  }

  void choose_width(int columns) {
    const Tiles plain =
        columns == view_.inner ? Tiles{.columns = columns, .pitch = columns} : strip_of(columns);
    const auto with = [this](Tiles tiles, int width, bool staged) {
      tiles.width = width;
      tiles.staged_store = staged;
      choose_threads(tiles);
    };
    const int widest = std::min(aligned_, kMaxTileWidth);
    with(plain, widest, false);
    if (widest > 1) with(plain, widest / 2, false);
    if (work_.alignment == Alignment::mixed) return;
    if (widest == 1 || (plain.contiguous() && columns <= 2 * vector_)) with(plain, 1, true);
    if (work_.element_bytes == 2 && aligned_ < kMaxTileWidth && columns >= 4 * vector_) {
      // A skewed strip has a lane more, so give up a vector to keep the lanes a power of two.
      const bool full = plain.strips > 1 && std::has_single_bit(static_cast<unsigned>(columns));
      with(strip_of(full ? columns - vector_ : columns), kMaxTileWidth, true);
    }
  }

  void choose_threads(Tiles tiles) {
    const bool skewed = tiles.skewed();
    for (const int threads : {128, 256, kMaxThreads}) {
      if (!skewed) choose_slabs(tiles, threads);
      const int multiple =
          skewed ? tiles.width / static_cast<int>(std::gcd(view_.inner, tiles.width)) : 1;
      tiles.phases = threads / tiles.lanes() / multiple * multiple;
      if (tiles.phases == 0) continue;
      choose_single_tiles(tiles, skewed);
      choose_rings(tiles);
    }
  }

  // One tile for each block, which covers the whole axis of one or more slabs.
  void choose_slabs(Tiles tiles, int threads) {
    const int64_t slab_bytes = view_.dim * tiles.pitch * work_.element_bytes;
    const int lanes = tiles.lanes();
    for (const int bytes_each : {16, 32, 64, 128, 256}) {
      const int budget = bytes_each * threads;
      int64_t slabs = std::min(budget / slab_bytes, tiles.contiguous() ? view_.outer : 1);
      if (slabs == 0 || (bytes_each > 16 && 2 * slabs * slab_bytes <= budget)) continue;
      // Whole passes of the block over the tile's columns leave no thread idle.
      if (slabs * lanes > threads) {
        slabs = std::max<int64_t>(1, slabs * lanes / threads * threads / lanes);
      }
      tiles.slabs = static_cast<int>(slabs);
      tiles.rows = static_cast<int>(view_.dim);
      const int units = tiles.slabs * lanes;
      tiles.phases = ceil_div(tiles.rows, ceil_div(tiles.rows, std::max(1, threads / units)));
      add(tiles, std::min(threads, round_up(units * tiles.phases, kWarp)), Team{});
    }
  }

  // One tile for each block of a team.
  void choose_single_tiles(Tiles tiles, bool even_alone) {
    const int threads = threads_of(tiles);
    int64_t tried = even_alone ? 0 : 1;
    for (const int kib : {100, 64, 48, 32, 24, 16, 8, 4}) {
      const int64_t rows_that_fit = kib * kKiB / (tiles.pitch * work_.element_bytes);
      if (rows_that_fit * tiles.width < 8 * tiles.phases) break;
      const int64_t chunks = ceil_div(view_.dim, rows_that_fit);
      if (std::exchange(tried, chunks) == chunks || kib * kKiB > 512 * threads) continue;
      for (const Team& team : teams(tiles, chunks, kib * kKiB)) {
        tiles.rows = static_cast<int>(ceil_div(view_.dim, chunks));
        if (team.rounds == 1) add(tiles, threads, team);
      }
    }
  }

  // Several tiles for each block, each a whole number of batches for every thread.
  void choose_rings(Tiles tiles) {
    constexpr int kMostBuffers = 16;
    const int batch = rows_in_batch(tiles.width * work_.element_bytes);
    for (const int batches : {1, 2, 4}) {
      tiles.rows = tiles.phases * batches * batch;
      const int tile_bytes = tiles.rows * tiles.pitch * work_.element_bytes;
      const int64_t chunks = ceil_div(view_.dim, tiles.rows);
      int tried = 1;
      for (const int kib : {16, 24, 32, 48, 64, 100, 200}) {
        const auto buffers =
            static_cast<int>(std::min<int64_t>({chunks, kib * kKiB / tile_bytes, kMostBuffers}));
        if (buffers <= tried || chunks > kMaxBlocks / 2) continue;
        tried = buffers;
        for (Team team : teams(tiles, ceil_div(chunks, buffers), buffers * tile_bytes)) {
          team.rounds = static_cast<int>(ceil_div(chunks, team.size));
          tiles.buffers = std::min(buffers, team.rounds);
          if (team.rounds <= buffers || buffers > kTilesAhead) add(tiles, threads_of(tiles), team);
        }
      }
    }
  }

  static int threads_of(const Tiles& tiles) {
    return round_up(tiles.lanes() * tiles.phases, kWarp);
  }

  static int scratch_bytes(const Tiles& tiles, int inboxes) {
    return tiles.slices() * ((tiles.phases | 1) + 1 + inboxes) * kStatisticBytes;
  }

  [[nodiscard]] int64_t groups_of(const Tiles& tiles) const {
    return ceil_div(view_.outer, tiles.slabs) * tiles.strips;
  }

  [[nodiscard]] std::vector<Team> teams(const Tiles& tiles, int64_t chunks, int tile_bytes) const {
    const int slack = kKiB;
    const int resident =
        resident_blocks(threads_of(tiles), tile_bytes + slack + scratch_bytes(tiles, 0), device_);
    return possible_teams(chunks, groups_of(tiles), resident, device_);
  }

  void add(Tiles tiles, int threads, const Team& team) {
    const int slack = 2 * kVectorBytes;  // a tile may start and end inside a vector
    tiles.buffer_bytes =
        round_up(tiles.slabs * tiles.rows * tiles.pitch * work_.element_bytes, kVectorBytes) +
        slack;
    const int scratch = scratch_bytes(tiles, team.size > 1 && !team.spans_grid ? team.size : 0);
    const Plan plan{
        tiles, threads, groups_of(tiles), team,
        tiles.buffers * tiles.buffer_bytes + (tiles.owns_whole_slices(view_) ? 0 : scratch)};
    const int64_t capacity =
        int64_t{resident_blocks(threads, plan.shared_bytes, device_)} * device_.multiprocessors;
    if (plan.shared_bytes > device_.shared_per_block || capacity == 0) return;
    if (!team.spans_grid || plan.blocks() <= capacity) plans_.push_back(plan);
  }

  const Workload& work_;
  const DeviceLimits& device_;
  std::vector<Plan>& plans_;
  AxisView view_ = work_.view;
  int vector_ = work_.vector_elements();
  int aligned_ = aligned_elements(work_, view_.inner);
};

}  // namespace

void add_tile_plans(const Workload& work, const DeviceLimits& device, std::vector<Plan>& plans) {
  TilePlanner(work, device, plans).choose_columns();
}

}  // namespace opbench::cuda
