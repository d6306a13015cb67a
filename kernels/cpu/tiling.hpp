#pragma once

#include <cstdint>

#include "kernels/shape.hpp"

// How a tensor is cut up for a reduction along its middle axis.
//
//   strip  a sequence of vectors in which each lane stays within one slice
//   group  the strips of one outer index, or of as many indices as fit in one vector
//   panel  neighbouring strips, which hold whole slices
//   tile   as much of a panel's depth as is worked on at once: all of it, unless slices are long
//
// If `inner` exceeds a vector, a strip is one vector's width of columns. Otherwise the strip is
// "packed": it runs through contiguous memory, and several lanes share a slice.

namespace opbench::cpu {

inline constexpr std::int64_t kMaxTileFloats = 65536;
inline constexpr std::int64_t kMaxTileStrips = 128;
// Lanes across all the strips of a panel that has several tiles.
inline constexpr std::int64_t kMaxLongPanelLanes = 512;

struct Tile {
  std::int64_t offset = 0;  // of the first element, in the tensor
  std::int64_t extent = 0;  // from the first element to the end of the last
  std::int64_t groups = 0;
  std::int64_t columns = 0;     // of each group; one full vector if packed
  std::int64_t strips = 0;      // of all groups together
  std::int64_t depth = 0;       // vectors in each strip
  std::int64_t last_lanes = 0;  // lanes in use in a strip's last vector
};

struct Tiling {
  // The view must not be empty.
  Tiling(const AxisView& axis_view, std::int64_t vector_lanes);

  [[nodiscard]] Tile tile(std::int64_t panel, std::int64_t index) const;

  // Whether a tile leaves out some columns, and so has gaps in memory.
  [[nodiscard]] bool has_gaps() const { return panels_across > 1; }

  // Whether all vectors lie a whole number of vectors apart, and no two overlap.
  [[nodiscard]] bool keeps_alignment() const {
    return step % lanes == 0 && (groups == 1 || group_elements % lanes == 0);
  }

  AxisView view;
  std::int64_t lanes;
  bool packed;

  std::int64_t used_lanes = 0;  // a packed vector holds only whole multiples of `inner`
  std::int64_t step = 0;        // elements from one vector of a strip to the next
  std::int64_t depth = 0;       // vectors in a whole strip

  std::int64_t group_elements = 0;
  std::int64_t group_strips = 1;
  std::int64_t groups = 0;

  std::int64_t panel_groups = 1;
  std::int64_t panels_across = 1;  // panels that share the columns of one group
  std::int64_t panels = 0;

  std::int64_t tile_depth = 0;
  std::int64_t panel_tiles = 1;

 private:
  void lay_out_strips();
  void choose_tile_size();
};

}  // namespace opbench::cpu
