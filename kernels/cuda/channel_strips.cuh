#pragma once

// Channels that lie side by side. A thread keeps the same few channels down a strip. Their sums are
// merged over the block's threads, then over the blocks that share the strip and the channels of a
// group.

#include <cooperative_groups.h>

#include "kernels/cuda/channel_elements.cuh"
#include "kernels/cuda/merge_columns.cuh"

namespace opbench::cuda {

enum class Passes : std::uint8_t { both, reduce, map };

struct StripGeometry {
  ChannelPlan plan;
  Divisor across;
  Divisor down;
  Divisor parts;
  Divisor pieces;
  Divisor group;
  Divisor columns;        // of a strip
  Divisor strip_groups;   // the most that a strip touches
  Divisor folded_groups;  // of one position, if several are folded into a row
  int pitch;              // of the threads' sums in shared memory
  int column_lanes;
  int group_lanes;
  bool is_direct = false;
  Passes passes = Passes::both;
  std::int64_t samples;
  std::int64_t positions;
  std::int64_t channels;  // of a row
  std::int64_t groups;    // of a sample
  void* workspace;

  StripGeometry(const ChannelWork& work, const ChannelPlan& of, void* scratch)
      : StripGeometry(work.side_by_side(of.fold), of, scratch) {
    is_direct = cuda::is_direct(work, of);
  }

 private:
  StripGeometry(const ChannelLayout& layout, const ChannelPlan& of, void* scratch)
      : plan(of),
        across(of.across),
        down(of.down),
        parts(of.parts),
        pieces(static_cast<int>(of.pieces)),
        group(static_cast<int>(layout.group)),
        columns(of.across * of.width),
        strip_groups(static_cast<int>(std::min<std::int64_t>(
            ceil_div(columns.value, group.value) + (columns.value % group.value == 0 ? 0 : 1),
            layout.groups() / of.fold))),
        folded_groups(of.fold > 1 ? static_cast<int>(layout.groups() / of.fold) : 1),
        pitch(of.slabs * columns.value + 1),
        column_lanes(lanes_for_columns(pitch - 1, of.down, of.threads)),
        group_lanes(lanes_for_columns(of.slabs * strip_groups.value,
                                      std::int64_t{of.parts} * of.fold * group.value, of.threads)),
        samples(layout.samples()),
        positions(layout.positions()),
        channels(layout.channels),
        groups(layout.groups() / of.fold),
        workspace(scratch) {}
};

template <class Op, int Width>
class Strip {
 public:
  using Statistic = typename Op::Statistic;

  __device__ Strip(const Op& op, const StripGeometry& geometry)
      : op_(op), geometry_(geometry), channels_(geometry.channels) {
    const auto strip = geometry.pieces.divide(blockIdx.x);
    const auto part = geometry.parts.divide(strip.quotient);
    const auto x = geometry.across.divide(threadIdx.x);
    const auto y = geometry.down.divide(x.quotient);
    part_ = part.remainder;
    first_sample_ = std::int64_t{part.quotient} * geometry.plan.slabs;
    first_channel_ = std::int64_t{strip.remainder} * geometry.columns.value;
    first_group_ =
        geometry.group.value == 1 ? first_channel_ : first_channel_ / geometry.group.value;
    skipped_ = static_cast<int>(first_channel_ - first_group_ * geometry.group.value);
    column_ = x.remainder * Width;
    y_ = y.remainder;
    slab_ = y.quotient;
    is_working_ = has(slab_, column_);
  }

  __device__ void prefetch_first_steps() const {
#pragma unroll 1
    for (int nth = 0; is_working_ && nth < geometry_.plan.ahead; ++nth)
      prefetch_step(reduces() ? nth : geometry_.plan.steps - 1 - nth);
  }

  __device__ bool reduces() const { return op_.reduces && geometry_.passes != Passes::map; }
  // So that a channel's sums are its slice's.
  __device__ bool has_lone_channels() const {
    return geometry_.plan.is_local && geometry_.group.value == 1;
  }

  __device__ void reduce(Statistic (&sums)[Width]) const {
    if (!is_working_) return;
    float centres[Width];
#pragma unroll
    for (int i = 0; i < Width; ++i) centres[i] = op_.centre(slice_of(slab_, column_ + i));
    float count = 0;
#pragma unroll 1
    for (int step = 0; step < geometry_.plan.steps; ++step) {
      Packs packs{};
      for_each_row(
          step, [&](int i, std::int64_t offset) { packs[i] = op_.template load<Width>(offset); });
      if (geometry_.plan.ahead > 0) prefetch_step(step + geometry_.plan.ahead);
      if (step < geometry_.plan.held_steps)
        Op::with_kept(geometry_.plan.hold_offset, step, packs,
                      [](const auto& own, auto& kept) { kept = own; });
      if constexpr (Op::kIsGradient) {
        for_each_row(step, [&](int i, std::int64_t) { absorb(sums, packs[i], centres); });
      } else {
        absorb(sums, packs, step, count);
      }
    }
  }

  // Leaves each channel's sums in the first row of shared memory, or else in the workspace. Where
  // they are its slice's, it leaves its coefficients.
  __device__ void merge_threads(const Statistic (&sums)[Width]) const {
    if (slab_ < geometry_.plan.slabs) {
#pragma unroll
      for (int i = 0; i < Width; ++i)
        shared()[y_ * geometry_.pitch + place(slab_, column_ + i)] = sums[i];
    }
    __syncthreads();
    merge_columns<Statistic>(
        geometry_.pitch - 1, geometry_.plan.down, geometry_.column_lanes,
        [&](int y, int index) { return shared()[y * geometry_.pitch + index]; },
        [&](int index, Statistic total) {
          const auto [slab, column] = at_place(index);
          if (!has(slab, column)) return;
          const std::int64_t part = (first_sample_ + slab) * geometry_.plan.parts + part_;
          if (op_.weighs_channels()) {
            const int position = unfolded(group_of(column)).position;
            op_.publish(total, part * geometry_.plan.fold + position, channel_of(column),
                        op_.saved(slice_of(slab, column)).rstd);
            total = op_.weighed(total, channel_of(column));
          }
          if (has_lone_channels())
            return set_coefficients(slab, column,
                                    op_.conclude(total, slice_of(slab, column), true));
          (geometry_.plan.is_local ? shared()[index]
                                   : exchanged()[part * channels_ + first_channel_ + column]) =
              total;
        });
  }

  // Leaves each slice's result in shared memory, in the place of its first channel in the strip.
  __device__ void conclude_slices() const {
    const int group = geometry_.group.value;
    const int parts = geometry_.plan.parts * geometry_.plan.fold;
    const auto first_column = [&](int local_group) { return local_group * group - skipped_; };
    const auto exists = [&](Divisor::Result at) {
      return has(at.quotient, max(first_column(at.remainder), 0));
    };
    merge_columns<Statistic>(
        geometry_.plan.slabs * geometry_.strip_groups.value, parts * group, geometry_.group_lanes,
        [&](int entry, int index) {
          const auto at = geometry_.strip_groups.divide(index);
          if (!exists(at)) return Statistic{};
          const auto [part, member] = geometry_.group.divide(entry);
          const int column = first_column(at.remainder) + member;
          if (geometry_.plan.is_local) return shared()[place(at.quotient, column)];
          return exchanged()[(((first_sample_ + at.quotient) * parts + part) * geometry_.groups +
                              unfolded(first_group_ + at.remainder).group) *
                                 group +
                             member];
        },
        [&](int index, const Statistic& total) {
          const auto at = geometry_.strip_groups.divide(index);
          if (!exists(at)) return;
          const int column = max(first_column(at.remainder), 0);
          results()[place(at.quotient, column)] =
              op_.conclude(total, slice_of(at.quotient, column),
                           part_ == 0 && first_column(at.remainder) >= 0 &&
                               first_group_ + at.remainder < geometry_.groups);
        });
  }

  // From the slices' results, or without a reduction from the running statistics.
  __device__ void find_coefficients() const {
#pragma unroll 1
    for (int index = threadIdx.x; index < geometry_.pitch - 1; index += blockDim.x) {
      const auto [slab, column] = at_place(index);
      if (!has(slab, column)) continue;
      const auto nth = static_cast<int>(unfolded(group_of(column) - first_group_).group);
      const int first = max(nth * geometry_.group.value - skipped_, 0);
      set_coefficients(slab, column,
                       op_.reduces ? results()[place(slab, first)]
                                   : op_.conclude({}, slice_of(slab, column), false));
    }
  }

  __device__ void map(const Statistic (&sums)[Width]) const {
    if (!is_working_) return;
    Coefficients by[Width];
#pragma unroll
    for (int i = 0; i < Width; ++i) {
      if constexpr (Op::kIsGradient) {
        if (geometry_.is_direct) {
          by[i] = op_.steps.of_softmax(sums[i].values[0], sums[i].values[1]);
          continue;
        }
      }
      by[i] = table()[place(slab_, column_ + i)];
    }
    if (op_.result() == nullptr) return;
    // Backwards, to meet in L2 what was read last.
#pragma unroll 1
    for (int step = geometry_.plan.steps - 1; step >= 0; --step) {
      const int next = step - geometry_.plan.ahead;
      if (next < step && next >= geometry_.plan.held_steps) prefetch_step(next);
      Packs packs{};
      if (step < geometry_.plan.held_steps) {
        Op::with_kept(geometry_.plan.hold_offset, step, packs,
                      [](auto& own, const auto& kept) { own = kept; });
      } else {
        for_each_row(
            step, [&](int i, std::int64_t offset) { packs[i] = op_.template load<Width>(offset); });
      }
      for_each_row(step, [&](int i, std::int64_t offset) {
        store_pack(op_.result() + offset,
                   op_.map(packs[i], [&](int column) { return by[column]; }));
      });
    }
  }

 private:
  static constexpr int kPacks = step_packs(false, Width, Op::kInputs);
  using Inputs = typename Op::template Inputs<Width>;
  using Packs = Inputs[kPacks];

  __device__ static Statistic* shared() {
    return reinterpret_cast<Statistic*>(dynamic_shared_memory());
  }
  __device__ static SliceResult* results() {
    return reinterpret_cast<SliceResult*>(dynamic_shared_memory());
  }
  __device__ Statistic* exchanged() const { return static_cast<Statistic*>(geometry_.workspace); }

  // Neighbouring threads' places are neighbours, which avoids bank conflicts.
  __device__ int place(int slab, unsigned column) const {
    return (slab * Width + column % Width) * geometry_.plan.across + column / Width;
  }

  struct Place {
    int slab;
    int column;
  };

  __device__ Place at_place(int index) const {
    const auto [row, x] = geometry_.across.divide(index);
    return {row / Width, x * Width + row % Width};
  }

  __device__ Coefficients* table() const {
    return reinterpret_cast<Coefficients*>(dynamic_shared_memory() + geometry_.plan.table_offset);
  }

  __device__ void set_coefficients(int slab, int column, const SliceResult& result) const {
    const std::int64_t channel =
        op_.steps.problem.layout.across_batch ? slice_of(slab, column) : channel_of(column);
    table()[place(slab, column)] = op_.steps.coefficients(result, channel);
  }

  __device__ void prefetch_step(int step) const {
    if (step < geometry_.plan.steps)
      for_each_row(step, [&](int, std::int64_t offset) { op_.prefetch_at(offset); });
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

  template <class Visit>
  __device__ void for_each_row(int step, Visit visit) const {
    const int down = geometry_.plan.down;
    const std::int64_t row =
        (std::int64_t{step} * geometry_.plan.parts + part_) * (kPacks * down) + y_;
    const std::int64_t offset = ((first_sample_ + slab_) * geometry_.positions + row) * channels_ +
                                first_channel_ + column_;
    const auto left = static_cast<int>(min(geometry_.positions - row, std::int64_t{kPacks * down}));
#pragma unroll
    for (int i = 0; i < kPacks; ++i) {
      if (i * down < left) visit(i, offset + i * down * channels_);
    }
  }

  __device__ static void absorb(Statistic (&sums)[Width], const Inputs& inputs,
                                const float (&centres)[Width]) {
    const Floats<Width> x = widen(inputs.of[0]);
    Floats<Width> dy = widen(inputs.of[Op::kInputs - 1]);
    for_each(dy, [&](float value, int i) {
      sums[i].values[0] += value;
      sums[i].values[1] = fmaf(value, x[i] - centres[i], sums[i].values[1]);
    });
  }

  // Welford's update. The count is that of every column.
  __device__ void absorb(Statistic (&sums)[Width], const Packs& packs, int step,
                         float& count) const {
    for_each_row(step, [&](int row, std::int64_t) {
      const float share = ++count == 1 ? 1 : reciprocal(count);
      Floats<Width> x = widen(packs[row].of[0]);
      for_each(x, [&](float value, int i) {
        const float distance = value - sums[i].mean;
        sums[i].mean = fmaf(distance, share, sums[i].mean);
        sums[i].squares = fmaf(distance, value - sums[i].mean, sums[i].squares);
        sums[i].count = count;
      });
    });
  }

  const Op& op_;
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

template <class Op, int Width>
__global__ void __launch_bounds__(kMostStripThreads,
                                  channel_threads(false, Width) / kMostStripThreads)
    strips_kernel(const __grid_constant__ Op op, const __grid_constant__ StripGeometry geometry) {
  const Strip<Op, Width> strip(op, geometry);
  typename Op::Statistic sums[Width];
  prefetch(op.prefetches);
  strip.prefetch_first_steps();
  touch_parameters<sizeof(op)>(&op);
  touch_parameters<sizeof(geometry)>(&geometry);
  wait_for_previous_kernel();
  if (strip.reduces()) strip.reduce(sums);
  if (!geometry.is_direct) {
    if (strip.reduces()) strip.merge_threads(sums);
    if (geometry.passes == Passes::reduce) return;
    if (op.reduces && !strip.has_lone_channels()) {
      if (geometry.plan.team.spans_grid) cooperative_groups::this_grid().sync();
      __syncthreads();
      strip.conclude_slices();
      __syncthreads();
    }
    if (!op.reduces || !strip.has_lone_channels()) strip.find_coefficients();
    __syncthreads();
  }
  strip.map(sums);
}

}  // namespace opbench::cuda
