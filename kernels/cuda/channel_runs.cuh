#pragma once

// Channels that lie in runs. A crew of lanes takes a piece of one run at a time, so its channel's
// values are looked up once for many elements. Packs are aligned in the tensor, not in the run, and
// those at a run's ends are masked.

#include "kernels/cuda/channel_elements.cuh"
#include "kernels/cuda/row_group.cuh"

namespace opbench::cuda {

struct RunGeometry : Meeting {
  Divisor parts;
  Divisor pieces;
  int across_bits;
  int down;
  int slabs;
  int steps;
  int held_steps;
  int ahead;
  int units;  // pieces of runs, in a slice
  bool aligned;
  std::int64_t slices;
  std::int64_t groups;  // of a sample
  std::int64_t length;
  std::int64_t slice_stride;
  std::int64_t run_stride;
  std::int64_t elements;

  RunGeometry(const ChannelWork& work, const ChannelPlan& plan, void* scratch)
      : Meeting(plan.team, plan.across * plan.down, scratch),
        parts(plan.parts),
        pieces(static_cast<int>(plan.pieces)),
        across_bits(std::countr_zero<unsigned>(plan.across)),
        down(plan.down),
        slabs(plan.slabs),
        steps(plan.steps),
        held_steps(plan.held_steps),
        ahead(plan.ahead),
        units(static_cast<int>(work.layout.slice_length() / work.layout.spatial * plan.pieces)),
        aligned(work.aligned),
        slices(work.layout.slices()),
        groups(work.layout.groups()),
        length(work.layout.spatial),
        slice_stride(length * work.layout.group),
        run_stride(length * (work.layout.across_batch ? work.layout.channels : 1)),
        elements(work.layout.elements()) {}
};

// One lane's packs of a piece. Even runs are aligned and made of whole packs, so need no masks.
template <class Op, int Width, bool Even>
class RunPiece {
 public:
  using T = typename Op::Element;
  static constexpr int kPacks = step_packs(true, Width, Op::kInputs);

  int run;
  int piece;
  typename Op::template Inputs<Width> packs[kPacks]{};

  __device__ RunPiece(const RunGeometry& geometry, std::int64_t slice_start, int unit, int lane,
                      bool exists)
      : stride_(Width << geometry.across_bits), aligned_(geometry.aligned) {
    const auto place = geometry.pieces.divide(unit);
    run = place.quotient;
    piece = place.remainder;
    const std::int64_t start = slice_start + run * geometry.run_stride;
    if constexpr (Even) {
      const int within = piece * (kPacks * stride_) + lane * Width;
      offset_ = start + within;
      begin_ = 0;
      end_ = exists ? static_cast<int>(geometry.length) - within : 0;
      aligned_ = true;
      return;
    }
    offset_ = (start & -Width) + std::int64_t{piece} * (kPacks * stride_) + lane * Width;
    begin_ = static_cast<int>(max(start - offset_, std::int64_t{0}));
    end_ = exists ? static_cast<int>(
                        min(start + geometry.length - offset_, std::int64_t{kPacks * stride_}))
                  : 0;
    aligned_ = aligned_ && offset_ + ((end_ + Width - 1) & -Width) <= geometry.elements;
  }

  __device__ void prefetch(const Op& op) const {
    for_each_pack([&](int i, bool) { op.prefetch_at(offset_ + i * stride_); });
  }

  __device__ void load(const Op& op) {
    if (aligned_) {
#pragma unroll
      for (int i = 0; i < kPacks; ++i) {
        if (i * stride_ < end_) packs[i] = op.template load<Width>(offset_ + i * stride_);
      }
      return;
    }
    for_each_pack([&](int i, bool) {
      for_each_element(i, [&](int element) {
        const auto one = op.template load<1>(offset_ + i * stride_ + element);
#pragma unroll
        for (int input = 0; input < Op::kInputs; ++input)
          insert(packs[i].of[input], element, one.of[input]);
      });
    });
  }

  __device__ void sum_into(Moments& moments, float /*centre*/) const {
    float count = 0;
    float sums[2]{};  // two chains halve the wait
    for_each_pack([&](int i, bool is_whole) {
      Floats<Width> x = widen(packs[i].of[0]);
      if (!is_whole) clear_outside(i, x, 0);
      count += is_whole ? Width : min(end_ - i * stride_, Width) - (i == 0 ? begin_ : 0);
      for_each(x, [&](float value, int j) { sums[j % 2] += value; });
    });
    const float mean = average(sums[0] + sums[1], count);
    float squares[2]{};
    for_each_pack([&](int i, bool is_whole) {
      Floats<Width> x = widen(packs[i].of[0]);
      if (!is_whole) clear_outside(i, x, mean);
      for_each(x, [&](float value, int j) { squares[j % 2] += (value - mean) * (value - mean); });
    });
    moments = {count, mean, squares[0] + squares[1]};
  }

  __device__ void sum_into(Sums<2>& sums, float centre) const {
    for_each_pack([&](int i, bool is_whole) {
      Floats<Width> x = widen(packs[i].of[0]);
      Floats<Width> dy = widen(packs[i].of[Op::kInputs - 1]);
      if (!is_whole) {
        clear_outside(i, x, centre);
        clear_outside(i, dy, 0);
      }
      for_each(dy, [&](float value, int j) {
        sums.values[0] += value;
        sums.values[1] = fmaf(value, x[j] - centre, sums.values[1]);
      });
    });
  }

  __device__ void store(const Op& op, const Coefficients& by) const {
    for_each_pack([&](int i, bool is_whole) {
      const auto result = op.map(packs[i], [&](int) { return by; });
      T* to = op.result() + offset_ + i * stride_;
      if (is_whole && aligned_) return store_pack(to, result);
      for_each_element(i, [&](int element) { store_pack(to + element, extract(result, element)); });
    });
  }

 private:
  __device__ bool is_inside(int pack, int element) const {
    return (pack > 0 || element >= begin_) && pack * stride_ + element < end_;
  }

  template <class Visit>
  __device__ void for_each_pack(Visit visit) const {
    if (begin_ == 0 && end_ >= (kPacks - 1) * stride_ + Width) {
#pragma unroll
      for (int i = 0; i < kPacks; ++i) visit(i, true);
      return;
    }
#pragma unroll
    for (int i = 0; i < kPacks; ++i) {
      if (i * stride_ < end_) visit(i, Even || (is_inside(i, 0) && is_inside(i, Width - 1)));
    }
  }

  template <class Visit>
  __device__ void for_each_element(int pack, Visit visit) const {
#pragma unroll
    for (int element = 0; element < Width; ++element) {
      if (is_inside(pack, element)) visit(element);
    }
  }

  __device__ void clear_outside(int pack, Floats<Width>& values, float to) const {
    for_each(values,
             [&](float& value, int element) { value = is_inside(pack, element) ? value : to; });
  }

  std::int64_t offset_;
  int stride_;
  int begin_;  // of the run, and its end, from offset_
  int end_;
  bool aligned_;
};

// What one thread does with its slice: it goes through a column of pieces, a step at a time.
template <class Op, int Width, bool Even>
class RunWalk {
 public:
  __device__ RunWalk(const Op& op, const RunGeometry& geometry, int block, int rank, int slab,
                     int thread)
      : op_(op),
        geometry_(geometry),
        slice_(min(std::int64_t{block} * geometry.slabs + slab, geometry.slices - 1)),
        exists_(slice_ == std::int64_t{block} * geometry.slabs + slab),
        sample_(geometry.groups == 1 ? slice_ : slice_ / geometry.groups),
        first_channel_((slice_ - sample_ * geometry.groups) * layout().group),
        lane_(thread & ((1 << geometry.across_bits) - 1)),
        first_unit_(rank * geometry.steps * geometry.down + (thread >> geometry.across_bits)) {}

  // A kernel that only maps goes through its steps backwards, as the second pass does.
  __device__ void prefetch_step(int nth) const {
    if (nth < geometry_.steps)
      piece_at(op_.reduces ? nth : geometry_.steps - 1 - nth).prefetch(op_);
  }

  __device__ typename Op::Statistic reduce() const {
    typename Op::Statistic statistic;
    const SliceResult saved = op_.saved(slice_);
#pragma unroll 1
    for (int step = 0; step < geometry_.steps; ++step) {
      RunPiece<Op, Width, Even> piece = piece_at(step);
      piece.load(op_);
      if (geometry_.ahead > 0) prefetch_step(step + geometry_.ahead);
      if (step < geometry_.held_steps)
        Op::with_kept(kMeetingBytes, step, piece.packs,
                      [](const auto& own, auto& kept) { kept = own; });
      typename Op::Statistic of_piece;
      piece.sum_into(of_piece, saved.centre);
      if (op_.weighs_channels()) {
        const auto of_crew = of_piece.across(Lanes{1 << geometry_.across_bits});
        if (has(step) && lane_ == 0)
          op_.publish(of_crew, sample_ * geometry_.pieces.value + piece.piece, channel_of(piece),
                      saved.rstd);
        if (has(step)) of_piece = op_.weighed(of_piece, channel_of(piece));
      }
      statistic.join(of_piece);
    }
    __syncwarp();
    return statistic;
  }

  __device__ SliceResult conclude(const typename Op::Statistic& statistic, bool leads) const {
    return op_.conclude(statistic, slice_, exists_ && leads);
  }

  // Backwards, to meet in L2 what was read last.
  __device__ void map(const SliceResult& result) const {
    const bool has_one_channel = layout().group == 1;
    Coefficients by = op_.steps.coefficients(result, first_channel_);
#pragma unroll 1
    for (int step = geometry_.steps - 1; step >= 0; --step) {
      if (!op_.reduces && geometry_.ahead > 0)
        prefetch_step(geometry_.steps - 1 - step + geometry_.ahead);
      if (!has(step)) continue;
      RunPiece<Op, Width, Even> piece = piece_at(step);
      if (step < geometry_.held_steps) {
        Op::with_kept(kMeetingBytes, step, piece.packs,
                      [](auto& own, const auto& kept) { own = kept; });
      } else {
        piece.load(op_);
      }
      if (!has_one_channel) by = op_.steps.coefficients(result, channel_of(piece));
      piece.store(op_, by);
    }
  }

 private:
  __device__ const ChannelLayout& layout() const { return op_.steps.problem.layout; }
  __device__ bool has(int step) const {
    return exists_ && first_unit_ + step * geometry_.down < geometry_.units;
  }
  __device__ RunPiece<Op, Width, Even> piece_at(int step) const {
    return {geometry_, slice_ * geometry_.slice_stride, first_unit_ + step * geometry_.down, lane_,
            has(step)};
  }
  __device__ std::int64_t channel_of(const RunPiece<Op, Width, Even>& piece) const {
    return first_channel_ + (layout().across_batch ? 0 : piece.run);
  }

  const Op& op_;
  const RunGeometry& geometry_;
  std::int64_t slice_;
  bool exists_;
  std::int64_t sample_;
  std::int64_t first_channel_;
  int lane_;
  int first_unit_;
};

template <class Op, int Width, bool Even>
__global__ void __launch_bounds__(kMostRunThreads, channel_threads(true, 0) / kMostRunThreads)
    runs_kernel(const __grid_constant__ Op op, const __grid_constant__ RunGeometry geometry) {
  const auto [block, rank] = geometry.parts.divide(blockIdx.x);
  const auto [slab, thread] = geometry.lanes.divide(threadIdx.x);
  const RunWalk<Op, Width, Even> walk(op, geometry, block, rank, slab, thread);
  RowGroup group(geometry, slab, rank);
  prefetch(op.prefetches);
#pragma unroll 1
  for (int nth = 0; nth < geometry.ahead; ++nth) walk.prefetch_step(nth);
  touch_parameters<sizeof(op)>(&op);
  group.meet();
  wait_for_previous_kernel();

  typename Op::Statistic statistic;
  if (op.reduces) statistic = group.combine(walk.reduce().across(group.in_warp()));
  const SliceResult result = walk.conclude(statistic, (rank | thread) == 0);
  if (op.result() != nullptr) walk.map(result);
}

}  // namespace opbench::cuda
