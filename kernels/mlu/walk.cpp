#include "kernels/mlu/walk.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <stdexcept>

namespace opbench::mlu {
namespace {

using std::int64_t;

constexpr int kAlignedFloats = 32;
constexpr int kMemoryUnitBytes = 64;     // less of a strided row would waste what memory sends
constexpr int kLargestPackedSlab = 512;  // past this, a slab's own vectors are long enough
constexpr int kWidestStreamedStrip = 128;
constexpr double kTolerableImbalance = 1.05;
constexpr double kTolerableExtraTraffic = 0.05;
constexpr std::array kJobSizes{1, 4, 8, 16, 32, 64};  // Block, and Union1 to Union16
constexpr double kWorthALargerJob = 1.02;
constexpr int kWorthSharing = 2048;  // elements of work that a job must save, to be worth barriers

int capacity_for(int64_t floats, int shares) {
  return static_cast<int>(std::max<int64_t>(floats, 0) / shares / kAlignedFloats * kAlignedFloats);
}

// Of the job that has most, when the strips are dealt out in order to this many.
int64_t most_slices(const Walk& walk, int jobs) {
  const auto slices_before = [&](int64_t group) {
    return group / walk.strips * walk.inner + group % walk.strips * walk.columns;
  };
  int64_t most = 0;
  for (int job = 0; job < jobs; ++job) {
    const Range groups = share_of(walk.outer * walk.strips, jobs, job);
    most = std::max(most, slices_before(groups.end) - slices_before(groups.begin));
  }
  return most;
}

bool is_uneven(const Walk& walk, int jobs) {
  return static_cast<double>(most_slices(walk, jobs) * jobs) >
         kTolerableImbalance * static_cast<double>(walk.outer * walk.inner);
}

// Strips of whole memory units, no wider than `most`, and narrower while that evens out the cores.
void cut_strips(Walk& walk, int64_t most, int unit, int jobs) {
  walk.columns = static_cast<int>(walk.inner <= most ? walk.inner : most / unit * unit);
  for (;; walk.columns = (walk.columns - 1) / unit * unit) {
    walk.strips = ceil_div(walk.inner, walk.columns);
    if (walk.columns <= unit || !is_uneven(walk, jobs)) return;
  }
}

// Each job reads the parameters, and each of its tasks writes and reads statistics. This many jobs
// keep that a small share of the traffic.
int64_t affordable_jobs(const Walk& walk, const Needs& needs) {
  const auto slice_bytes =
      static_cast<double>(walk.dim * needs.element_bytes * (needs.streams + 1));
  const int exchange_bytes = walk.parts > 1 ? 8 * (3 * walk.parts + 1) : 0;
  const double spare = (kTolerableExtraTraffic * slice_bytes - exchange_bytes) *
                       static_cast<double>(walk.outer * walk.inner);
  if (spare < 0) return 0;
  if (needs.parameters == 0) return walk.tasks;
  return 1 + static_cast<int64_t>(spare / static_cast<double>(4 * needs.parameters * walk.dim));
}

std::optional<Walk> hold_slices(Walk walk, const Needs& needs, int unit) {
  const int64_t rows = ceil_div(walk.dim, walk.parts);
  const int jobs =
      static_cast<int>(std::min<int64_t>(walk.tasks / walk.parts, affordable_jobs(walk, needs)));
  if (rows > kTileFloats || jobs == 0) return {};
  walk.tasks = jobs * walk.parts;
  walk.rows = static_cast<int>(rows);
  walk.packed = walk.parts == 1 && walk.dim * walk.inner <= kLargestPackedSlab;
  // Reading once with no overlap is better than reading twice.
  for (const int buffers : {2, 1}) {
    walk.buffers = buffers;
    walk.capacity = capacity_for(kTileFloats - needs.parameters * round_up(rows, kAlignedFloats),
                                 buffers * needs.streams + (walk.packed ? 1 : 0));
    const int64_t most = std::min<int64_t>(walk.capacity / rows, kMostSlices);
    if (most < std::min<int64_t>(walk.inner, unit)) continue;
    cut_strips(walk, most, unit, jobs);
    if (walk.strips == 1) walk.slabs = static_cast<int>(most / walk.inner);
    return walk;
  }
  return {};
}

double cost(const Walk& walk) {
  return static_cast<double>(busiest_task_elements(walk) + (walk.parts > 1 ? kWorthSharing : 0));
}

void stream_slices(Walk& walk, const Needs& needs, int unit) {
  walk.reads_twice = true;
  walk.capacity = capacity_for(kTileFloats, 2 * needs.streams + needs.parameters);
  cut_strips(walk, kWidestStreamedStrip, unit, 1);
  walk.rows = walk.capacity / walk.columns;
  // Each task reads the parameters of its part, so then they all take different parts.
  walk.parts = needs.parameters > 0 ? walk.tasks : 1;
  while (walk.tasks % walk.parts != 0 ||
         (walk.parts < walk.tasks && is_uneven(walk, walk.tasks / walk.parts)))
    ++walk.parts;
}

}  // namespace

int64_t busiest_task_elements(const Walk& walk) {
  return most_slices(walk, walk.tasks / walk.parts) * ceil_div(walk.dim, walk.parts);
}

Walk plan_walk(int64_t outer, int64_t dim, int64_t inner, const Needs& needs, int cores) {
  if (dim > 1 && inner > std::numeric_limits<int>::max() / needs.element_bytes)
    throw std::runtime_error("on an MLU, a slice's elements must be under 2 GiB apart");
  const int unit = kMemoryUnitBytes / needs.element_bytes;
  Walk walk{.outer = outer, .dim = dim, .inner = inner, .tasks = cores};
  std::optional<Walk> best;
  for (const int parts : kJobSizes) {
    walk.parts = parts;
    const std::optional<Walk> held = hold_slices(walk, needs, unit);
    if (held && (!best || cost(*held) * kWorthALargerJob < cost(*best))) best = held;
  }
  if (best) return *best;
  stream_slices(walk, needs, unit);
  return walk;
}

}  // namespace opbench::mlu
