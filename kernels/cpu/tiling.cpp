#include "kernels/cpu/tiling.hpp"

#include <algorithm>

#include "kernels/arithmetic.hpp"
#include "kernels/cpu/parallel.hpp"

namespace opbench::cpu {
namespace {

// Small enough for the L1 cache, large enough to hide the cost of starting each pass.
constexpr std::int64_t kPreferredTileFloats = 4096;
// Memory is slow when read in short pieces, so below this width it is better to read it twice.
constexpr std::int64_t kMinPanelColumns = 64;
constexpr std::int64_t kPreferredPanelColumns = 256;
// Enough vectors to hide the cost of merging a tile's statistics into its panel's.
constexpr std::int64_t kMinTileDepth = 32;

}  // namespace

Tiling::Tiling(const AxisView& axis_view, std::int64_t vector_lanes)
    : view(axis_view), lanes(vector_lanes), packed(axis_view.inner <= vector_lanes) {
  lay_out_strips();
  choose_tile_size();
  panels = ceil_div(groups, panel_groups) * panels_across;
  panel_tiles = ceil_div(depth, tile_depth);
}

void Tiling::lay_out_strips() {
  const std::int64_t block = view.dim * view.inner;
  group_elements = std::max(block, lanes / block * block);
  groups = ceil_div(view.elements(), group_elements);
  if (packed) {
    used_lanes = std::min(group_elements, lanes / view.inner * view.inner);
    step = used_lanes;
  } else {
    used_lanes = lanes;
    step = view.inner;
    group_strips = ceil_div(view.inner, lanes);
  }
  depth = ceil_div(group_elements, step);
}

void Tiling::choose_tile_size() {
  const std::int64_t narrowest_strips = kMinPanelColumns / lanes;
  const std::int64_t strips_that_fit = kMaxTileFloats / lanes / depth;
  if (strips_that_fit < std::min(group_strips, narrowest_strips)) {
    const std::int64_t strips =
        std::min({group_strips, kMaxLongPanelLanes / lanes, kMaxTileStrips});
    panels_across = ceil_div(group_strips, strips);
    tile_depth = std::max(kMinTileDepth, kPreferredTileFloats / lanes / strips);
    return;
  }
  const std::int64_t preferred_strips = kPreferredTileFloats / lanes / depth;
  const std::int64_t wide_strips = std::max(preferred_strips, kPreferredPanelColumns / lanes);
  const std::int64_t max_strips = std::min({wide_strips, strips_that_fit, kMaxTileStrips});
  if (group_strips > max_strips) {
    panels_across = ceil_div(group_strips, max_strips - max_strips % narrowest_strips);
  }
  panel_groups =
      std::max<std::int64_t>(1, std::min(preferred_strips, kMaxTileStrips) / group_strips);
  tile_depth = depth;
}

Tile Tiling::tile(std::int64_t panel, std::int64_t index) const {
  const std::int64_t first_group = panel / panels_across * panel_groups;
  const std::int64_t first_vector = index * tile_depth;
  const Range strips = share_of(group_strips, panels_across, panel % panels_across);
  const std::int64_t first_column = strips.begin * lanes;

  Tile result;
  result.offset = first_group * group_elements + first_vector * step + first_column;
  result.groups = std::min(panel_groups, groups - first_group);
  result.columns = packed ? lanes : std::min(strips.end * lanes, view.inner) - first_column;
  result.strips = result.groups * strips.size();
  result.depth = std::min(tile_depth, depth - first_vector);

  const std::int64_t last_vector = first_vector + result.depth - 1;
  result.last_lanes = std::min(used_lanes, group_elements - last_vector * step);
  const std::int64_t extent = (result.groups - 1) * group_elements + (result.depth - 1) * step +
                              (packed ? result.last_lanes : result.columns);
  result.extent = std::min(extent, view.elements() - result.offset);
  return result;
}

}  // namespace opbench::cpu
