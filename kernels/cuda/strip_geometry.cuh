#pragma once

// A ChannelPlan in strips, as its kernel wants it.

#include "kernels/cuda/channel_plan.hpp"
#include "kernels/cuda/divisor.cuh"
#include "kernels/cuda/merge_columns.cuh"

namespace opbench::cuda {

enum class Passes : std::uint8_t { all, reduce, merge, map };

struct StripGeometry {
  ChannelPlan plan;
  StripMerging merging;
  Divisor across;
  Divisor down;
  Divisor parts;
  Divisor pieces;
  Divisor group;
  Divisor columns;  // of a strip
  Divisor members;
  Divisor overlaps;
  Divisor touched;
  Divisor merged;
  Divisor folded_groups;  // of one position, if several are folded into a row
  int pitch;              // of the threads' sums in shared memory
  int column_lanes;
  int member_lanes;
  int group_lanes;
  int tail = 0;  // elements after the last whole row
  bool is_direct = false;
  bool parts_are_neighbours;  // in the grid, so that they can be a cluster
  Passes passes = Passes::all;
  std::int64_t samples;
  std::int64_t positions;
  std::int64_t channels;  // of a row
  std::int64_t groups;    // of a sample
  void* workspace;

  StripGeometry(const ChannelWork& work, const ChannelPlan& of, void* scratch)
      : StripGeometry(work.side_by_side(of.fold), of, scratch) {
    is_direct = cuda::is_direct(work, of);
    tail = static_cast<int>(work.layout.elements() - samples * positions * channels);
  }

 private:
  StripGeometry(const ChannelLayout& layout, const ChannelPlan& of, void* scratch)
      : plan(of),
        merging(layout, of),
        across(of.across),
        down(of.down),
        parts(of.parts),
        pieces(static_cast<int>(of.pieces)),
        group(static_cast<int>(layout.group)),
        columns(of.across * of.width),
        members(merging.members),
        overlaps(merging.overlaps),
        touched(merging.touched),
        merged(merging.merged),
        folded_groups(of.fold > 1 ? static_cast<int>(layout.groups() / of.fold) : 1),
        pitch(of.slabs * columns.value + 1),
        column_lanes(lanes_for_columns(pitch - 1, of.down, of.threads)),
        member_lanes(lanes_for_columns(of.slabs * merging.touched,
                                       merging.members * merging.own_folds, of.threads)),
        group_lanes(lanes_for_columns(of.slabs * merging.merged, merging.entries, of.threads)),
        parts_are_neighbours(of.team.size > 1 && !of.team.spans_grid),
        samples(layout.samples()),
        positions(layout.positions()),
        channels(layout.channels),
        groups(layout.groups() / of.fold),
        workspace(scratch) {}
};

}  // namespace opbench::cuda
