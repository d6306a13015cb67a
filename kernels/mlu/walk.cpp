#include "kernels/mlu/walk.hpp"

#include <algorithm>
#include <limits>
#include <stdexcept>

namespace opbench::mlu {
namespace {

using std::int64_t;

constexpr int kAlignedFloats = 32;
constexpr int kMemoryUnitBytes = 64;     // less of a strided row would waste what memory sends
constexpr int kLargestPackedSlab = 512;  // past this, a slab's own vectors are long enough
constexpr int kWidestStreamedStrip = 128;
constexpr double kTolerableImbalance = 1.05;

int capacity_for(int64_t floats, int shares) {
  return static_cast<int>(std::max<int64_t>(floats, 0) / shares / kAlignedFloats * kAlignedFloats);
}

double imbalance(int64_t units, int64_t takers) {
  return static_cast<double>(ceil_div(units, takers) * takers) / static_cast<double>(units);
}

// Strips of whole memory units, no wider than `most`, and narrower while that evens out the cores.
void cut_strips(Walk& walk, int64_t most, int unit, int takers) {
  int64_t columns = walk.inner <= most ? walk.inner : most / unit * unit;
  while (columns > unit &&
         imbalance(walk.outer * ceil_div(walk.inner, columns), takers) > kTolerableImbalance)
    columns = (columns - 1) / unit * unit;
  walk.columns = static_cast<int>(columns);
  walk.strips = ceil_div(walk.inner, columns);
}

bool hold_slices(Walk& walk, const Needs& needs, int unit) {
  if (walk.dim > kTileFloats) return false;
  walk.packed = walk.dim * walk.inner <= kLargestPackedSlab;
  walk.capacity = capacity_for(kTileFloats - needs.parameters * round_up(walk.dim, kAlignedFloats),
                               walk.buffers * needs.streams + (walk.packed ? 1 : 0));
  const int64_t most = std::min<int64_t>(walk.capacity / walk.dim, kMostSlices);
  if (most < std::min<int64_t>(walk.inner, unit)) return false;
  walk.rows = static_cast<int>(walk.dim);
  cut_strips(walk, most, unit, walk.tasks);
  if (walk.strips == 1) walk.slabs = static_cast<int>(most / walk.inner);
  return true;
}

void stream_slices(Walk& walk, const Needs& needs, int unit) {
  walk.buffers = 2;
  walk.packed = false;
  walk.capacity = capacity_for(kTileFloats, 2 * needs.streams + needs.parameters);
  cut_strips(walk, kWidestStreamedStrip, unit, 1);
  walk.rows = walk.capacity / walk.columns;
  // Each task reads the parameters of its part, so then they all take different parts.
  walk.parts = needs.parameters > 0 ? walk.tasks : 1;
  while (walk.tasks % walk.parts != 0 ||
         (walk.parts < walk.tasks &&
          imbalance(walk.outer * walk.strips, walk.tasks / walk.parts) > kTolerableImbalance))
    ++walk.parts;
}

}  // namespace

Walk plan_walk(int64_t outer, int64_t dim, int64_t inner, const Needs& needs, int cores) {
  if (dim > 1 && inner > std::numeric_limits<int>::max() / needs.element_bytes)
    throw std::runtime_error("on an MLU, a slice's elements must be under 2 GiB apart");
  const int unit = kMemoryUnitBytes / needs.element_bytes;
  Walk walk{.outer = outer, .dim = dim, .inner = inner, .tasks = cores};
  // Reading once with no overlap is better than reading twice.
  for (const int buffers : {2, 1}) {
    walk.buffers = buffers;
    if (hold_slices(walk, needs, unit)) return walk;
  }
  stream_slices(walk, needs, unit);
  return walk;
}

}  // namespace opbench::mlu
