#include <algorithm>
#include <bit>
#include <numeric>
#include <set>

#include "kernels/arithmetic.hpp"
#include "kernels/cuda/band_plan.hpp"
#include "kernels/cuda/candidates.hpp"

namespace opbench::cuda {
namespace {

using std::int64_t;

constexpr int64_t kMostStepsOfLoneGroup = 64;

class Candidates {
 public:
  Candidates(const BandWork& work, const DeviceLimits& device, int width,
             std::vector<BandPlan>& plans)
      : work_(work),
        device_(device),
        plans_(plans),
        width_(width),
        row_packs_(work.cols / width),
        period_(width / static_cast<int>(std::gcd(work.cols, width))),
        most_loose_(std::min<int64_t>(work.cols, 2 * (width - width / period_))) {}

  void add_all() {
    const std::size_t before = plans_.size();
    add_single_blocks();
    for (const int size : {2, 3, 4, 6, 8, 12, kMaxCluster}) {
      if (size <= device_.max_cluster) add_teams({size, false});
    }
    for (const int size : grid_team_sizes()) add_teams({size, true});
    if (plans_.size() == before) add_rereading();
  }

 private:
  [[nodiscard]] bool is_gradient() const { return work_.results == Results::gradients; }

  // At its end, a gradient's block puts a sum for each element of its rows in shared memory.
  void make_room_for_sums(BandPlan& plan) const {
    const int sums =
        plan.rows_at_once() * (plan.chunk * width_ + (period_ > 1 || width_ == 1 ? 24 : 12));
    if (is_gradient() && plan.rows_at_once() > 1)
      plan.shared_bytes = std::max(plan.shared_bytes, kMeetingBytes + 4 * sums);
  }

  [[nodiscard]] int most_packs() const {
    if (width_ == 1) return kSinglePacks;
    if (is_gradient()) return kMostGradientElements / width_;
    return work_.results == Results::several ? kRareVectors : kMostHeldElements / width_;
  }
  [[nodiscard]] int most_threads(int packs) const {
    return band_threads(width_, packs, work_.inputs, work_.results);
  }

  // False if the lanes cannot hold the chunk.
  bool fit(BandPlan& plan) const {
    const int needed = std::max(1, ceil_div(plan.chunk, plan.lanes));
    plan.width = width_;
    const bool has_choice = width_ > 1 && work_.results != Results::several;
    plan.packs = !has_choice ? most_packs() : static_cast<int>(std::bit_ceil<unsigned>(needed));
    // An odd number of accesses from one record to the next avoids bank conflicts.
    const int access = std::min(width_ * 4, kVectorBytes);
    plan.record_bytes = (work_.tables * width_ * 4 / access | 1) * access;
    plan.shared_bytes = kMeetingBytes + (plan.chunk + (period_ > 1 ? 2 : 1)) * plan.record_bytes;
    return needed <= most_packs() && plan.lanes >= most_loose_ &&
           plan.lanes <= most_threads(plan.packs) && plan.shared_bytes <= device_.shared_per_block;
  }

  [[nodiscard]] std::set<int> warp_lanes(int chunk) const {
    std::set<int> counts;
    for (int packs = 1; packs <= most_packs(); packs += packs < 4 ? 1 : 2)
      counts.insert(round_up(std::max(1, ceil_div(chunk, packs)), kWarp));
    return counts;
  }

  void add_single_blocks() {
    if (row_packs_ > kMaxBandThreads * most_packs()) return;
    const auto chunk = static_cast<int>(row_packs_);
    std::set<int> counts = chunk > kWarp / 2 ? warp_lanes(chunk) : std::set<int>();
    for (int lanes = work_.pairs_lanes ? 2 : 1; lanes <= kWarp; lanes *= 2) {
      counts.insert(lanes);
      if (lanes >= std::max<int64_t>(chunk, most_loose_)) break;
    }
    for (const int lanes : counts) {
      BandPlan plan{.lanes = lanes, .chunk = chunk};
      if (!fit(plan)) continue;
      const int64_t all_rows = round_up(ceil_div(work_.rows, period_) * lanes, kWarp);
      const int most = most_threads(plan.packs);
      std::set<int> sizes;
      for (const int limit : {64, 128, 256, most / 2, most}) {
        sizes.insert(std::min<int64_t>(all_rows, std::max(1, limit / lanes) * lanes));
      }
      for (const int threads : sizes) {
        plan.threads = threads;
        add_with_turns(plan);
      }
    }
  }

  [[nodiscard]] std::set<int> grid_team_sizes() const {
    std::set<int> sizes;
    const int64_t fewest = ceil_div(row_packs_, most_threads(most_packs()) * most_packs());
    for (const int64_t size : {device_.multiprocessors / work_.rows,
                               device_.multiprocessors / work_.rows / 2, fewest, 2 * fewest}) {
      if (size > device_.max_cluster && size <= 2 * device_.multiprocessors) sizes.insert(size);
    }
    // Tables may leave room for less than the registers do.
    if (fewest > device_.max_cluster && fewest <= device_.multiprocessors)
      sizes.insert(device_.multiprocessors);
    return sizes;
  }

  void add_teams(const Team& team) {
    const int64_t chunk = round_up(ceil_div(row_packs_, team.size), 8);
    if (chunk < kWarp || chunk > kMaxBandThreads * most_packs()) return;
    for (const int lanes : warp_lanes(static_cast<int>(chunk))) {
      BandPlan plan{
          .lanes = lanes, .chunk = static_cast<int>(chunk), .threads = lanes, .team = team};
      if (fit(plan)) add_with_turns(plan);
    }
  }

  [[nodiscard]] std::set<int64_t> turn_counts(const BandPlan& plan, int64_t steps, int64_t room,
                                              int64_t period) const {
    std::set<int64_t> counts{1, 2, 3, 4, 8, 16};
    for (const int64_t teams : {room / 2, room, 2 * room, 4 * room}) {
      if (teams >= period) counts.insert(ceil_div(steps, teams / period));
    }
    if (!is_gradient()) return counts;
    const int64_t one_each = device_.multiprocessors / plan.team.size / period;
    counts.insert(ceil_div(steps, std::max<int64_t>(1, one_each)));
    // One group for all the rows leaves no partial sums to add up.
    if (steps <= kMostStepsOfLoneGroup) counts.insert(steps);
    return counts;
  }

  void add_with_turns(BandPlan plan) {
    make_room_for_sums(plan);
    if (plan.shared_bytes > device_.shared_per_block) return;
    const int64_t room = resident_teams(work_, plan, device_);
    plan.first_wave = static_cast<int>(room * plan.team.size);
    const int64_t period = std::min<int64_t>(period_, work_.rows);
    const int64_t steps = ceil_div(ceil_div(work_.rows, period), plan.rows_at_once());
    for (const int64_t turns : turn_counts(plan, steps, room, period)) {
      if (turns > std::min(steps, kMaxBlocks) || room == 0) continue;
      plan.turns = static_cast<int>(turns);
      plan.period = turns * plan.rows_at_once() == 1 ? 1 : static_cast<int>(period);
      const int64_t slots =
          plan.period == 1 ? ceil_div(work_.rows, plan.rows_at_once()) : period * steps;
      // A wave works on neighbouring rows, which memory serves best.
      const int64_t side_by_side =
          std::min(ceil_div(slots, turns * plan.period), room / plan.period);
      plan.span =
          plan.period * static_cast<int>(turns == 1 ? 1 : std::max<int64_t>(side_by_side, 1));
      plan.groups = ceil_div(slots, turns * plan.span) * plan.span;
      // Blocks that wait for each other through the workspace must all be resident.
      if (plan.blocks() > kMaxBlocks || (plan.team.spans_grid && plan.groups > room)) continue;
      for (plan.ahead = 0; plan.ahead <= (loads_early(work_.inputs) ? 2 : 1); ++plan.ahead) {
        if (slots <= plan.ahead * room) continue;
        // Each group of a gradient leaves partial sums as long as a row.
        if (!is_gradient() || plan.groups <= std::max(2 * room, period)) plans_.push_back(plan);
        add_with_column_blocks(plan);
      }
    }
  }

  void add_with_column_blocks(BandPlan plan) {
    constexpr int64_t kRowsAtOnce = 4;
    constexpr int64_t kMostRows = 32;   // of a thread
    constexpr double kMostBytes = 1e8;  // past this, a second reading costs more than partial sums
    if (!is_gradient() || plan.team.spans_grid ||
        work_.rows * work_.cols * work_.bytes_per_element > kMostBytes)
      return;
    // Narrow strips for tall tensors, but no narrower than it takes to fill the device.
    const int64_t quads = ceil_div(work_.cols, 4);
    const int64_t wanted =
        std::max({int64_t{8} / work_.element_bytes, plan.threads * kRowsAtOnce / work_.rows,
                  std::min<int64_t>(kWarp, quads / (2 * device_.multiprocessors))});
    plan.column_lanes = static_cast<int>(std::gcd(
        std::min(std::bit_floor<uint64_t>(wanted), std::bit_ceil<uint64_t>(quads)), plan.threads));
    plan.column_blocks = round_up(ceil_div(quads, plan.column_lanes), plan.team.size);
    plan.shared_bytes = std::max(plan.shared_bytes, 2 * plan.threads * kParcelBytes);
    const bool is_too_tall = work_.rows > kMostRows * (plan.threads / plan.column_lanes);
    if (!is_too_tall) plans_.push_back(plan);
  }

  void add_rereading() {
    const int packs = width_ == 1 ? kSinglePacks : kRareVectors;
    BandPlan plan{.lanes = kRereadThreads,
                  .chunk = kRereadThreads * packs,
                  .threads = kRereadThreads,
                  .groups = work_.rows,
                  .team = {.rounds = 2}};
    if (!fit(plan)) return;
    for (const Team& team : possible_teams(ceil_div(row_packs_, plan.chunk), work_.rows,
                                           resident_blocks(work_, plan, device_), device_)) {
      plan.team = team;
      plans_.push_back(plan);
    }
  }

  const BandWork& work_;
  const DeviceLimits& device_;
  std::vector<BandPlan>& plans_;
  int width_;
  int64_t row_packs_;
  int period_;
  int64_t most_loose_;  // elements before and after a row's vectors; each needs a lane
};

}  // namespace

int resident_blocks(const BandWork& work, const BandPlan& plan, const DeviceLimits& device) {
  return resident_blocks(plan.threads, plan.shared_bytes, device,
                         plan.team.rounds > 1
                             ? kRereadThreads * kRereadBlocks
                             : band_threads(plan.width, plan.packs, work.inputs, work.results));
}

std::int64_t resident_teams(const BandWork& work, const BandPlan& plan,
                            const DeviceLimits& device) {
  const int resident = resident_blocks(work, plan, device);
  if (plan.team.size > 1 && !plan.team.spans_grid)
    return resident * device.clusters_of_size.at(plan.team.size);
  return resident * device.multiprocessors / plan.team.size;
}

std::vector<BandPlan> candidate_plans(const BandWork& work, const DeviceLimits& device) {
  constexpr int64_t kWidestForSingles = 512;
  const int vector = work.vector_elements();
  std::vector<BandPlan> plans;
  if (work.aligned && work.cols >= vector) Candidates(work, device, vector, plans).add_all();
  if (plans.empty() || (work.cols % vector != 0 && work.cols <= kWidestForSingles))
    Candidates(work, device, 1, plans).add_all();
  // A gradient that reads its rows twice also leaves partial sums twice as large as its tensors.
  if (work.results == Results::gradients && plans.front().team.rounds > 1) {
    std::vector<BandPlan> singles;
    Candidates(work, device, 1, singles).add_all();
    if (singles.front().team.rounds == 1) return singles;
  }
  return plans;
}

}  // namespace opbench::cuda
