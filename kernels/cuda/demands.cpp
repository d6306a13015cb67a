#include "kernels/cuda/demands.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "kernels/arithmetic.hpp"
#include "kernels/cuda/candidates.hpp"

namespace opbench::cuda {
namespace {

constexpr int kSectorBytes = 32;

double ratio(double part, double whole) { return part / whole; }

// Where each lane of a warp makes one access, in bytes and in rising order.
using WarpAccess = std::array<std::int64_t, kWarp>;

// The `unit`-byte blocks that the access touches, beyond those that its bytes would fill.
double excess_blocks(const WarpAccess& addresses, int access_bytes, int unit) {
  int blocks = 1;
  for (int lane = 1; lane < kWarp; ++lane) {
    blocks += addresses[lane] / unit != addresses[lane - 1] / unit ? 1 : 0;
  }
  return std::max(0.0, ratio(blocks * unit, kWarp * access_bytes) - 1);
}

// Shared memory serves one word of each bank at a time.
double extra_passes(const WarpAccess& addresses, int access_bytes) {
  std::array<int, kWarp> words_in_bank{};
  const int lanes_at_once = std::min(kWarp, kLineBytes / access_bytes);
  for (int lane = 0; lane < lanes_at_once; ++lane) {
    const std::int64_t word = addresses[lane] / 4;
    if (lane == 0 || word != addresses[lane - 1] / 4) ++words_in_bank[word % kWarp];
  }
  return std::ranges::max(words_in_bank) - 1;
}

void add_stores(Demands& demands, const WarpAccess& addresses, int access_bytes) {
  demands.store_sectors = excess_blocks(addresses, access_bytes, kSectorBytes);
  demands.store_lines = excess_blocks(addresses, access_bytes, kLineBytes);
}

Demands demands_for(const Workload& work, const Plan& plan, const ShortRows& walk) {
  const int vector = work.vector_elements();
  const auto dim = static_cast<int>(work.view.dim);
  const int vectors = std::max(1, ceil_div(dim / vector, walk.lanes));
  const int row_bytes = dim * work.element_bytes;
  const bool has_loose = aligned_elements(work, dim) < vector;
  Demands demands{.kernel = Kernel::short_rows,
                  .bytes_in_flight = ratio(row_bytes * plan.threads * walk.rows, walk.lanes),
                  .elements = 1.0 * walk.rows * (vectors * vector + (has_loose ? 2 : 0)),
                  .accesses = 1.0 * walk.rows * walk.vectors,
                  .slices = 1.0 * walk.rows,
                  .split_sectors = has_loose ? std::min(1.0, ratio(kSectorBytes, row_bytes)) : 0};
  WarpAccess addresses{};
  for (int lane = 0; lane < kWarp; ++lane) {
    addresses[lane] =
        lane / walk.lanes * row_bytes + std::min(lane % walk.lanes * kVectorBytes, row_bytes - 1);
  }
  add_stores(demands, addresses, kVectorBytes);
  return demands;
}

Demands demands_for(const Workload& work, const Plan& plan, const LongRows& walk) {
  const double rounds = plan.team.rounds;
  return {.kernel = Kernel::long_rows,
          .reread = (rounds - 1) / rounds,
          .bytes_in_flight = 1.0 * walk.chunk * kVectorBytes,
          .elements = rounds * ceil_div(walk.chunk, plan.threads) * work.vector_elements(),
          .accesses = rounds * walk.vectors,
          .team_merges = plan.team.spans_grid ? ratio(plan.team.size, plan.threads) : 0};
}

// The first warp's access to a tile whose rows are `pitch` elements apart.
WarpAccess tile_access(const Workload& work, const Tiles& tiles, std::int64_t pitch) {
  // A tile's rows start wherever their alignment lets them.
  const auto start =
      std::gcd(aligned_elements(work, pitch) == 1 ? 1 : pitch, kLineBytes / work.element_bytes);
  WarpAccess addresses{};
  for (int thread = 0; thread < kWarp; ++thread) {
    const int line = thread / tiles.lanes();
    const int row = line / tiles.phases * tiles.rows + line % tiles.phases;
    addresses[thread] =
        (start + row * pitch + thread % tiles.lanes() * tiles.width) * work.element_bytes;
  }
  return addresses;
}

Demands demands_for(const Workload& work, const Plan& plan, const Tiles& tiles) {
  const bool alone = tiles.owns_whole_slices(work.view);
  const double rounds = plan.team.rounds;
  const double passes = ceil_div(tiles.slabs * tiles.lanes() * tiles.phases, plan.threads);
  const double accesses = rounds * passes * ceil_div(tiles.rows, tiles.phases);
  const double row_bytes = tiles.columns * work.element_bytes;
  const int access_bytes = tiles.width * work.element_bytes;
  Demands demands{.kernel = alone ? Kernel::private_tiles : Kernel::shared_tiles,
                  .reread = 1 - tiles.buffers / rounds,
                  .bytes_in_flight =
                      row_bytes * tiles.slabs * tiles.rows * std::min(tiles.buffers, kTilesAhead),
                  .elements = accesses * tiles.width,
                  .accesses = accesses,
                  .slices = passes * tiles.width,
                  .merges = alone ? 0 : ratio(tiles.slices() * tiles.phases, plan.threads),
                  .team_merges = plan.team.size > 1
                                     ? ratio(1.0 * tiles.slices() * plan.team.size, plan.threads)
                                     : 0,
                  .staged_elements = tiles.staged_store ? accesses * tiles.width : 0,
                  .bank_conflicts =
                      accesses * extra_passes(tile_access(work, tiles, tiles.pitch), access_bytes)};
  if (!tiles.staged_store)
    add_stores(demands, tile_access(work, tiles, work.view.inner), access_bytes);
  if (!tiles.contiguous()) {
    const std::int64_t alignment =
        (work.alignment == Alignment::vector ? std::gcd(work.view.inner, tiles.columns) : 1) *
        work.element_bytes;
    demands.strip_ends = 2 * kSectorBytes / row_bytes;
    demands.split_lines = alignment % kLineBytes != 0 ? std::min(1.0, kLineBytes / row_bytes) : 0;
    demands.split_sectors = alignment % kSectorBytes != 0 ? kSectorBytes / row_bytes : 0;
  }
  return demands;
}

}  // namespace

Demands demands_of(const Workload& work, const Plan& plan) {
  return std::visit([&](const auto& walk) { return demands_for(work, plan, walk); }, plan.walk);
}

}  // namespace opbench::cuda
