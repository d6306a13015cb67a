#pragma once

#include "kernels/cuda/strip_geometry.cuh"

namespace opbench::cuda {

// Where a thread stands in its strip, and whose channel, group and slice each column is.
class StripSeat {
 protected:
  __device__ StripSeat(const StripGeometry& geometry, int width)
      : geometry_(geometry), channels_(geometry.channels) {
    const bool by_parts = geometry.parts_are_neighbours;
    const auto inner = (by_parts ? geometry.parts : geometry.pieces).divide(blockIdx.x);
    const auto outer = (by_parts ? geometry.pieces : geometry.parts).divide(inner.quotient);
    const auto x = geometry.across.divide(threadIdx.x);
    const auto y = geometry.down.divide(x.quotient);
    part_ = by_parts ? inner.remainder : outer.remainder;
    first_sample_ = std::int64_t{outer.quotient} * geometry.plan.slabs;
    first_channel_ =
        std::int64_t{by_parts ? outer.remainder : inner.remainder} * geometry.columns.value;
    first_group_ =
        geometry.group.value == 1 ? first_channel_ : first_channel_ / geometry.group.value;
    skipped_ = static_cast<int>(first_channel_ - first_group_ * geometry.group.value);
    column_ = x.remainder * width;
    y_ = y.remainder;
    slab_ = y.quotient;
    is_working_ = has(slab_, column_);
  }

  // Of the strip's nth group.
  __device__ int first_column(int nth) const {
    return max(nth * geometry_.group.value - skipped_, 0);
  }

  __device__ bool has(int slab, int column) const {
    return slab < geometry_.plan.slabs && first_sample_ + slab < geometry_.samples &&
           column < geometry_.columns.value && first_channel_ + column < channels_;
  }

  // In the row, which may hold several positions.
  __device__ std::int64_t group_of(int column) const {
    return first_group_ + geometry_.group.divide(skipped_ + column).quotient;
  }

  struct Unfolded {
    int position;
    std::int64_t group;
  };

  __device__ Unfolded unfolded(std::int64_t group) const {
    if (geometry_.plan.fold == 1) return {0, group};
    const auto [position, within] = geometry_.folded_groups.divide(static_cast<int>(group));
    return {position, within};
  }

  __device__ std::int64_t channel_of(int column) const {
    return unfolded(group_of(column)).group * geometry_.group.value +
           geometry_.group.divide(skipped_ + column).remainder;
  }

  __device__ std::int64_t slice_of(int slab, int column) const {
    return (first_sample_ + slab) * geometry_.groups + unfolded(group_of(column)).group;
  }

  const StripGeometry& geometry_;
  std::int64_t channels_;
  std::int64_t first_sample_;
  std::int64_t first_channel_;
  std::int64_t first_group_;
  int skipped_;  // channels of the first group that lie before the strip
  int part_;
  int slab_;
  int y_;
  int column_;
  bool is_working_;
};

}  // namespace opbench::cuda
