#pragma once

// Where sums of weighted values go: divided by the sum of the weights into y or, if the keys were
// split, as they are into the workspace.

#include "kernels/cuda/attention/online_softmax.cuh"
#include "kernels/cuda/merge_columns.cuh"

namespace opbench::cuda {

// Four columns of a row, over some of the keys. It is a statistic for merge_columns.
struct PartialResult {
  RowState row;
  Floats<4> values{};

  // From a row of `pitch` floats, which ends with its state.
  __device__ static PartialResult read(const float* row, std::int64_t pitch, int column) {
    return {*reinterpret_cast<const RowState*>(row + pitch - 4), widen(load_pack<4>(row + column))};
  }

  __device__ void join(PartialResult part) {
    const float max = fmaxf(row.max, part.row.max);
    row.factor = part.row.factor = fmaxf(row.factor, part.row.factor);
    raise(max);
    part.raise(max);
    row.sum += part.row.sum;
    for_each(values, [&](float& value, int i) { value += part.values[i]; });
  }

  __device__ PartialResult across(const Lanes& lanes) const {
    if (lanes.count == 1) return *this;
    PartialResult all = *this;
    all.row.factor = lanes.max(row.factor);
    all.raise(lanes.max(row.max));
    all.row.sum = lanes.sum(all.row.sum);
    all.values = lanes.sums<4>(all.values);
    return all;
  }

 private:
  __device__ void raise(float max) {
    const float correction = row.correction(max);
    for_each(values, [&](float& value, int) { value *= correction; });
    row.sum *= correction;
    row.max = max;
  }
};

// For one thread's columns of a row, which count from its first.
template <class T>
class RowWriter {
 public:
  static constexpr int kToY = -1;  // in place of a split

  __device__ RowWriter(const AttentionArguments& arguments, int head, int row, int first_column,
                       const RowState& state, int split)
      : arguments_(arguments),
        head_(head),
        first_column_(first_column),
        columns_(row < arguments.rows ? arguments.v_dim - first_column : 0),
        split_(split),
        index_(arguments.row_index(head, row)),
        state_(state),
        share_(state.sum == 0 ? 0 : quotient(1.0F, state.sum)) {}

  __device__ static int split_of(const AttentionArguments& arguments, const AttentionWork& work) {
    return arguments.schedule.splits > 1 ? work.split : kToY;
  }

  __device__ bool has(int column) const { return column < columns_; }
  __device__ T* y() const {
    return static_cast<T*>(arguments_.tensors.y) + (index_ * arguments_.v_dim + first_column_);
  }

  template <std::size_t Width>
  __device__ Pack<T, Width> finished(int column, ::cuda::std::array<float, Width> values) const {
    for_each(values, [&](float& value, int) { value *= share_; });
    if (sizeof(T) == 4 && arguments_.column_units != nullptr) {
      const float* own =
          arguments_.column_units + (std::int64_t{head_} * arguments_.unit_pitch + first_column_);
      const auto units = widen(load_pack<Width>(own + column));
      for_each(values, [&](float& value, int i) { value = value * kLowering * units[i]; });
    }
    return narrow<T>(values);
  }

  // get(i) gives 2 or 4 columns from 8 * i on.
  template <int Count, class Get>
  __device__ void put(Get get) const {
    if (split_ != kToY) {
      float* row = arguments_.partial_results +
                   (index_ * arguments_.schedule.splits + split_) * arguments_.partial_pitch;
      if (first_column_ == 0 && has(0))
        *reinterpret_cast<RowState*>(row + arguments_.partial_pitch - 4) = state_;
      for_count<Count>([&](int i) {
        if (has(8 * i)) store_pack(row + first_column_ + 8 * i, narrow<float>(get(i)));
      });
      return;
    }
    // All are finished first, so that the loads of their units do not wait for the stores.
    decltype(finished(0, get(0))) packs[Count];
    for_count<Count>([&](int i) { packs[i] = finished(8 * i, get(i)); });
    if (arguments_.y_has_vectors) {
      for_count<Count>([&](int i) {
        if (has(8 * i)) store_pack(y() + 8 * i, packs[i]);
      });
      return;
    }
    constexpr int kWidth = sizeof(packs[0]) / sizeof(T);
    for_count<Count * kWidth>([&](int i) {
      const int column = i / kWidth * 8 + i % kWidth;
      if (has(column)) store_pack(y() + column, extract(packs[i / kWidth], i % kWidth));
    });
  }

 private:
  static constexpr float kLowering = 1 / (kPartLift * kPartLift);

  const AttentionArguments& arguments_;
  int head_;
  int first_column_;
  int columns_;
  int split_;
  std::int64_t index_;
  RowState state_;
  float share_;
};

}  // namespace opbench::cuda
