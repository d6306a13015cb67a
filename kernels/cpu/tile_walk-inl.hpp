// Compiled once for each Highway target, hence the toggling guard.
#if defined(OPBENCH_CPU_TILE_WALK) == defined(HWY_TARGET_TOGGLE)
#ifdef OPBENCH_CPU_TILE_WALK
#undef OPBENCH_CPU_TILE_WALK
#else
#define OPBENCH_CPU_TILE_WALK
#endif

#include <algorithm>

#include "kernels/arithmetic.hpp"
#include "kernels/cpu/tiling.hpp"
#include "kernels/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {

// Consecutive vectors of one strip. Only the last two can reach beyond the tile.
struct Run {
  std::int64_t strip;
  std::int64_t offset;  // of the first vector, from the tile's first element
  std::int64_t index;   // of the first vector, counting strip after strip
  std::int64_t count;
};

// Calls visit(Run) until the tile is covered; packed tiles in address order.
template <class Visit>
HWY_INLINE void for_each_run(const Tiling& tiling, const Tile& tile, const Visit& visit) {
  const std::int64_t group_elements = tiling.group_elements;
  const auto visit_packed = [&](std::int64_t depth) OPBENCH_INLINED {
    for (std::int64_t strip = 0; strip < tile.strips; ++strip) {
      visit(Run{strip, strip * group_elements, strip * depth, depth});
    }
  };
  if (tiling.packed) {
    // A constant depth spares the shortest strips their loops.
    if (tile.depth == 1) {
      visit_packed(1);
    } else if (tile.depth == 2) {
      visit_packed(2);
    } else {
      visit_packed(tile.depth);
    }
    return;
  }
  // Crossing all strips a few rows at a time uses up each cache line while it is still near.
  constexpr std::int64_t kBandRows = 8;
  const std::int64_t step = tiling.step;
  const std::int64_t group_strips = ceil_div(tile.columns, kLanes);
  for (std::int64_t group = 0; group < tile.groups; ++group) {
    for (std::int64_t row = 0; row < tile.depth; row += kBandRows) {
      const std::int64_t rows = std::min(kBandRows, tile.depth - row);
      for (std::int64_t across = 0; across < group_strips; ++across) {
        // The last strip overlaps its neighbour, so that it needs no mask.
        const std::int64_t column = std::min(across * kLanes, tile.columns - kLanes);
        const std::int64_t strip = group * group_strips + across;
        visit(Run{strip, group * group_elements + row * step + column, strip * tile.depth + row,
                  rows});
      }
    }
  }
}

}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
