#pragma once

// Channels that lie side by side. A thread keeps the same few channels down a strip. Their sums are
// merged over the block's threads, then over the channels of a group, then over the blocks that
// share it.

#include <cooperative_groups.h>

#include "kernels/cuda/channel_elements.cuh"
#include "kernels/cuda/strip_seat.cuh"

namespace opbench::cuda {

template <class Op, int Width>
class Strip : StripSeat {
 public:
  using Statistic = typename Op::Statistic;

  __device__ Strip(const Op& op, const StripGeometry& geometry)
      : StripSeat(geometry, Width), op_(op) {}

  __device__ void prefetch_first_steps() const {
#pragma unroll 1
    for (int nth = 0; is_working_ && nth < geometry_.plan.ahead; ++nth)
      prefetch_step(reduces() ? nth : geometry_.plan.steps - 1 - nth);
  }

  __device__ bool reduces() const { return op_.reduces && geometry_.passes <= Passes::reduce; }
  // So that a channel's sums are its slice's.
  __device__ bool has_lone_channels() const { return geometry_.plan.is_local && !merges_members(); }
  __device__ bool merges_members() const {
    return geometry_.group.value > 1 || geometry_.merging.own_folds > 1;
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
        for_each_row(step, [&](int i, std::int64_t) { Op::absorb(sums, packs[i], centres); });
      } else {
        absorb(sums, packs, step, count);
      }
    }
    for_each_in_tail([&](int i, std::int64_t offset) {
      const auto inputs = op_.template load<1>(offset);
      const float x = widen(inputs.of[0])[0];
      if constexpr (Op::kIsGradient) {
        const float dy = widen(inputs.of[1])[0];
        sums[i].join({{dy, dy * (x - centres[i])}});
      } else {
        sums[i].join({1, x, 0});
      }
    });
  }

  // Leaves each channel's sums in the first row of shared memory, or in the workspace if it is a
  // group of its own. Where they are its slice's, it leaves its coefficients.
  __device__ void merge_threads(const Statistic (&sums)[Width]) const {
    if (slab_ < geometry_.plan.slabs) {
#pragma unroll
      for (int i = 0; i < Width; ++i)
        shared()[y_ * geometry_.pitch + place(slab_, column_ + i)] = sums[i];
    }
    __syncthreads();
    merge_columns<Statistic, 8>(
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
          (merges_members() ? shared()[index] : posted(slab, column)) = total;
        });
  }

  // Leaves a group's sums, or where they are whole its result, at its first column in the strip.
  __device__ void merge_members() const {
    const int group = geometry_.group.value;
    merge_columns<Statistic>(
        geometry_.plan.slabs * geometry_.touched.value,
        geometry_.members.value * geometry_.merging.own_folds, geometry_.member_lanes,
        [&](int entry, int index) {
          const auto [slab, nth] = geometry_.touched.divide(index);
          const auto [position, member] = geometry_.members.divide(entry);
          const int column = first_column(nth) + member;
          if (!has(slab, column) || column >= (nth + 1) * group - skipped_) return Statistic{};
          return shared()[place(slab, column + position * geometry_.touched.value * group)];
        },
        [&](int index, const Statistic& total) {
          const auto [slab, nth] = geometry_.touched.divide(index);
          const int column = first_column(nth);
          if (!has(slab, column)) return;
          if (geometry_.plan.is_local) {
            result_at(slab, column) = op_.conclude(total, slice_of(slab, column), true);
          } else {
            posted(slab, column) = total;
          }
        });
  }

  // Waits for what the other blocks of the team have left in the workspace.
  __device__ void meet() const {
    if (geometry_.plan.team.spans_grid) cooperative_groups::this_grid().sync();
#if __CUDA_ARCH__ >= 900
    if (geometry_.parts_are_neighbours) cooperative_groups::cluster_group::sync();
#endif
  }

  __device__ void merge_blocks() const {
    const bool once = geometry_.plan.merges_once;
    struct Task {
      int slab;
      int nth;
      bool exists;
    };
    const auto task_at = [&](int index) {
      const auto [slab, turn] = geometry_.merged.divide(index);
      const int nth = once ? turn * geometry_.plan.parts + part_ : turn;
      return Task{slab, nth, nth < geometry_.merging.slices && has(slab, first_column(nth))};
    };
    merge_columns<Statistic>(
        geometry_.plan.slabs * geometry_.merged.value, geometry_.merging.entries,
        geometry_.group_lanes,
        [&](int entry, int index) {
          const Task task = task_at(index);
          return task.exists
                     ? posted_entry(task.slab, unfolded(first_group_ + task.nth).group, entry)
                     : Statistic{};
        },
        [&](int index, const Statistic& total) {
          const auto [slab, nth, exists] = task_at(index);
          if (!exists) return;
          const bool starts_here =
              (nth > 0 || skipped_ == 0) && first_group_ + nth < geometry_.groups;
          result_at(slab, first_column(nth)) = op_.conclude(
              total, slice_of(slab, first_column(nth)), (once || part_ == 0) && starts_here);
        });
  }

  // From the slices' results, or without a reduction from the running statistics.
  __device__ void find_coefficients() const {
#pragma unroll 1
    for (int index = threadIdx.x; index < geometry_.pitch - 1; index += blockDim.x) {
      const auto [slab, column] = at_place(index);
      if (!has(slab, column)) continue;
      const auto nth = static_cast<int>(unfolded(group_of(column) - first_group_).group);
      set_coefficients(slab, column,
                       op_.reduces ? result_at(slab, first_column(nth))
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
    for_each_in_tail([&](int i, std::int64_t offset) {
      store_pack(op_.result() + offset,
                 op_.map(op_.template load<1>(offset), [&](int) { return by[i]; }));
    });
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
  __device__ Statistic* exchanged() const { return static_cast<Statistic*>(geometry_.workspace); }

  __device__ Statistic& posted(int slab, int column) const {
    return exchanged()[((first_sample_ + slab) * geometry_.plan.parts + part_) * channels_ +
                       first_channel_ + column];
  }

  // One of the sums that were posted for a group: by a part, for a folded position, in a strip.
  __device__ Statistic posted_entry(int slab, std::int64_t group, int entry) const {
    const int size = geometry_.group.value;
    const int folds = geometry_.merging.own_folds == 1 ? geometry_.plan.fold : 1;
    const auto [post, overlap] = geometry_.overlaps.divide(entry);
    const std::int64_t start = ((post & (folds - 1)) * geometry_.groups + group) * size;
    const int columns = geometry_.columns.value;
    const int member = overlap == 0 ? 0 : overlap * columns - static_cast<int>(start % columns);
    if (member >= size) return {};
    const int part = post >> (__ffs(folds) - 1);
    return exchanged()[((first_sample_ + slab) * geometry_.plan.parts + part) * channels_ + start +
                       member];
  }

  __device__ SliceResult& result_at(int slab, int column) const {
    if (!geometry_.plan.merges_once)
      return *reinterpret_cast<SliceResult*>(shared() + place(slab, column));
    const std::int64_t row = geometry_.samples * geometry_.plan.parts + first_sample_ + slab;
    return *reinterpret_cast<SliceResult*>(exchanged() + row * channels_ + first_channel_ + column);
  }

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

  template <class Visit>
  __device__ void for_each_in_tail(Visit visit) const {
    if (geometry_.tail == 0 || part_ > 0 || y_ > 0) return;
#pragma unroll
    for (int i = 0; i < Width; ++i) {
      const std::int64_t channel = first_channel_ + column_ + i;
      if (channel < geometry_.tail) visit(i, geometry_.positions * channels_ + channel);
    }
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
    if (strip.reduces() && strip.merges_members()) {
      __syncthreads();
      strip.merge_members();
    }
    if (geometry.passes == Passes::reduce) return;
    if (!geometry.plan.is_local) {
      strip.meet();
      if (geometry.passes != Passes::map || !geometry.plan.merges_once) strip.merge_blocks();
      if (geometry.passes == Passes::merge) return;
      if (geometry.plan.merges_once) strip.meet();
    }
    if (!op.reduces || !strip.has_lone_channels()) {
      __syncthreads();
      strip.find_coefficients();
    }
    __syncthreads();
  }
  strip.map(sums);
}

}  // namespace opbench::cuda
