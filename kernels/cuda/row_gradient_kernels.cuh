#pragma once

// A thread keeps the same columns in every row of its band, so it sums their dgamma and dbeta in
// registers. Each group of blocks leaves one partial sum of them, unless the plan has column
// blocks.

#include "kernels/cuda/column_sums.cuh"
#include "kernels/cuda/column_values.cuh"
#include "kernels/cuda/merge_columns.cuh"
#include "kernels/cuda/parameter_sums.hpp"
#include "kernels/cuda/row_group.cuh"
#include "kernels/cuda/typed_store.cuh"
#include "kernels/row_gradient.hpp"

namespace opbench::cuda {

struct GradientArguments {
  RowGradientTensors tensors;
  float alpha;
  float share_of_row;
  ColumnSource gamma;
  bool columns_are_aligned;
  int merge_lanes;
  ParameterSums sums;
  ColumnStrips strips;
  Prefetches prefetches;
};

template <class T, bool Adds, int Width, int Packs>
class RowGradientSteps {
 public:
  static constexpr int kWidth = Width;
  static constexpr int kMostThreads = band_threads(Width, Packs, Adds ? 3 : 2, Results::gradients);
  using Part = Share<Width, Packs>;

  __device__ RowGradientSteps(const GradientArguments& arguments, const Band& band)
      : arguments_(arguments), tensors_(arguments.tensors), band_(band) {}

  __device__ static void sum_columns(const GradientArguments& arguments) {
    cuda::sum_columns<T, Adds>(arguments.tensors, arguments.alpha, arguments.strips);
  }

  __device__ void prefetch_inputs(const Part& share, const Seat& seat, std::int64_t row) const {
    if (seat.lane == 0 && row < band_.rows) {
      if (tensors_.mean != nullptr) prefetch(tensors_.mean + row);
      prefetch(tensors_.rstd + row);
    }
    share.for_each([&](auto spot) {
      prefetch(spot.in(typed(tensors_.dy)));
      prefetch(spot.in(typed(tensors_.x)));
      if (Adds) prefetch(spot.in(typed(tensors_.addend)));
      if (Adds && tensors_.dsum != nullptr) prefetch(spot.in(typed(tensors_.dsum)));
    });
  }

  __device__ void load(const Part& share, std::int64_t row) {
    inputs_ = {};
    share.for_each(
        [&]<int W>(Spot<W> spot, Inputs<W>& inputs) {
          inputs.dy = load_once<W>(spot.in(typed(tensors_.dy)));
          inputs.x = load_once<W>(spot.in(typed(tensors_.x)));
          if (Adds) inputs.addend = load_once<W>(spot.in(typed(tensors_.addend)));
        },
        inputs_);
    mean_ = tensors_.mean != nullptr && row < band_.rows ? tensors_.mean[row] : 0;
    rstd_ = row < band_.rows ? tensors_.rstd[row] : 0;
  }

  // A barrier must follow.
  __device__ void fill(const Stretch<Width>& stretch) const {
    for_each_columns(
        stretch, arguments_.columns_are_aligned, [&]<class Columns>(const Columns& columns) {
          columns.store(band_, 0, Loaded<T, Columns>(columns, arguments_.gamma, 1).values());
        });
  }

  // Adds the row to dgamma and dbeta, and gives this thread's sums of u and u * h.
  __device__ Sums<2> absorb(const Part& share) {
    Part::for_all(
        [&](const auto& inputs, auto& h) {
          h = widen(inputs.x);
          const auto addend = widen(inputs.addend);
          for_each(h, [&](float& value, int i) {
            value = ((Adds ? fmaf(arguments_.alpha, value, addend[i]) : value) - mean_) * rstd_;
          });
        },
        inputs_, h_);
    Sums<2> sums;
    share.for_each(
        [&]<int W>(Spot<W> spot, const Inputs<W>& inputs, const Floats<W>& h, Floats<W>& dgamma,
                   Floats<W>& dbeta) {
          const Floats<W> gamma = gamma_at(spot);
          Floats<W> dy = widen(inputs.dy);
          for_each(dy, [&](float value, int i) {
            dgamma[i] = fmaf(value, h[i], dgamma[i]);
            dbeta[i] += value;
            sums.values[0] += value * gamma[i];
            sums.values[1] = fmaf(value * gamma[i], h[i], sums.values[1]);
          });
        },
        inputs_, h_, dgamma_, dbeta_);
    return sums;
  }

  __device__ void store(const Part& share, const Sums<2>& of_row) const {
    const float scale = -rstd_ * arguments_.share_of_row;
    const float level = tensors_.mean == nullptr ? 0 : of_row.values[0] * scale;
    const float slope = of_row.values[1] * scale;
    share.for_each(
        [&]<int W>(Spot<W> spot, const Inputs<W>& inputs, const Floats<W>& h) {
          Pack<T, W> dsum{};
          if (Adds && tensors_.dsum != nullptr) dsum = load_once<W>(spot.in(typed(tensors_.dsum)));
          const Floats<W> gamma = gamma_at(spot);
          Floats<W> ds = widen(inputs.dy);
          for_each(ds, [&](float& value, int i) {
            value = fmaf(value * gamma[i], rstd_, fmaf(h[i], slope, level));
          });
          if constexpr (Adds) {
            if (tensors_.daddend != nullptr)
              store_floats(static_cast<T*>(tensors_.daddend), spot, ds);
            const Floats<W> added = widen(dsum);
            for_each(ds,
                     [&](float& value, int i) { value = fmaf(arguments_.alpha, value, added[i]); });
          }
          if (tensors_.dx != nullptr) store_floats(static_cast<T*>(tensors_.dx), spot, ds);
        },
        inputs_, h_);
  }

  // Where a block has several rows of threads, they add up their sums in shared memory, over the
  // table of gamma.
  __device__ void publish(const Seat& seat, const Stretch<Width>& stretch) const {
    constexpr int kBeforeHead = 8;
    const Part share(band_, seat, stretch, true);
    const int quads = ceil_div(kBeforeHead + stretch.end(), 4);
    auto* staged = reinterpret_cast<Sums<4>*>(dynamic_shared_memory() + kMeetingBytes);
    const auto publish_one = [&](int which, const auto& sums) {
      if (!arguments_.sums.wants(which)) return;
      float* to = arguments_.sums.destination(which, seat.group) + stretch.first_column;
      if (band_.rows_at_once == 1) return store_at_positions(share, to, sums);
      __syncthreads();
      store_at_positions(
          share, reinterpret_cast<float*>(staged + seat.slot * (quads | 1)) + kBeforeHead, sums);
      __syncthreads();
      merge_columns<Sums<4>>(
          quads, band_.rows_at_once, arguments_.merge_lanes,
          [&](int slot, int quad) { return staged[slot * (quads | 1) + quad]; },
          [&](int quad, Sums<4> total) {
            for_each(total.values, [&](float value, int i) {
              const int position = 4 * quad + i - kBeforeHead;
              if (position >= -stretch.head && position < stretch.end()) to[position] = value;
            });
          });
    };
    publish_one(ParameterSums::kGamma, dgamma_);
    publish_one(ParameterSums::kBeta, dbeta_);
  }

 private:
  template <int W>
  struct Inputs {
    Pack<T, W> dy;
    Pack<T, W> x;
    Pack<T, W> addend;
  };

  __device__ static const T* typed(const void* tensor) { return static_cast<const T*>(tensor); }

  template <class Items>
  __device__ static void store_at_positions(const Part& share, float* to, const Items& sums) {
    const bool is_aligned = misalignment(to) == 0;
    share.for_each(
        [&]<int W>(Spot<W> spot, Floats<W> values) {
          const Spot<W> at{0, spot.pack * Width + spot.element};
          if (is_aligned) return store_floats(to, at, values);
          for_each(values, [&](float value, int i) { at.in(to)[i] = value; });
        },
        sums);
  }

  template <int W>
  __device__ Floats<W> gamma_at(Spot<W> spot) const {
    return ColumnRecord<Width>(band_, spot.pack, spot.element).template get<W>(0);
  }

  const GradientArguments& arguments_;
  const RowGradientTensors& tensors_;
  const Band& band_;
  float mean_;
  float rstd_;
  typename Part::template Each<Inputs> inputs_;
  typename Part::template Each<Floats> h_;
  typename Part::template Each<Floats> dgamma_{};
  typename Part::template Each<Floats> dbeta_{};
};

template <class Steps>
__global__ void __launch_bounds__(Steps::kMostThreads, 1)
    held_gradient_kernel(const __grid_constant__ GradientArguments arguments,
                         const __grid_constant__ Band band) {
  if (arguments.strips.has_this_block()) return Steps::sum_columns(arguments);
  Seat seat(band);
  RowGroup group(band, seat.slot, seat.rank);
  const Stretch<Steps::kWidth> stretch(band, seat.block_row, seat.rank);
  typename Steps::Part share(band, seat, stretch);
  Steps steps(arguments, band);
  if (band.is_first_wave()) {
    steps.prefetch_inputs(share, seat, seat.row());
    prefetch(arguments.prefetches);
    touch_parameters<sizeof(arguments)>(&arguments);
  }

  group.meet();
  wait_for_previous_kernel();
  steps.load(share, seat.row());
  steps.fill(stretch);
  __syncthreads();
#pragma unroll 1
  for (int turns_left = band.turns - 1;; --turns_left) {
    if (band.rows_ahead > 0)
      steps.prefetch_inputs(share.ahead(band, seat), seat, seat.row() + band.rows_ahead);
    steps.store(share, group.combine(steps.absorb(share).across(group.in_warp())));
    seat.block_row += band.row_step;
    if (turns_left == 0 || !seat.block_has_turn(band)) break;
    share = share.moved(band.offset_step, seat.row() < band.rows);
    steps.load(share, seat.row());
  }
  steps.publish(seat, stretch);
}

// A row too long to hold is read twice, a piece for each round, and is a partial sum of its own.
template <class Steps>
__global__ void __launch_bounds__(kRereadThreads, kRereadBlocks)
    reread_gradient_kernel(const __grid_constant__ GradientArguments arguments,
                           const __grid_constant__ Band band) {
  const Seat seat(band);
  RowGroup group(band, seat.slot, seat.rank);
  group.meet();
  wait_for_previous_kernel();
  Sums<2> sums;
#pragma unroll 1
  for (std::int64_t step = -band.team.rounds; step < band.team.rounds; ++step) {
    if (step == 0) sums = group.combine(sums.across(group.in_warp()));
    const Stretch<Steps::kWidth> stretch(band, seat.block_row,
                                         (step < 0 ? ~step : step) * band.team.size + seat.rank);
    const typename Steps::Part share(band, seat, stretch);
    Steps steps(arguments, band);
    steps.load(share, seat.row());
    __syncthreads();
    steps.fill(stretch);
    __syncthreads();
    const Sums<2> of_piece = steps.absorb(share);
    if (step < 0) {
      sums.join(of_piece);
    } else {
      steps.store(share, sums);
      steps.publish(seat, stretch);
    }
  }
}

}  // namespace opbench::cuda
