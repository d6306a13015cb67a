// Compiled once for each Highway target, hence the toggling guard.
#if defined(OPBENCH_CPU_CHANNEL_COLUMNS) == defined(HWY_TARGET_TOGGLE)
#ifdef OPBENCH_CPU_CHANNEL_COLUMNS
#undef OPBENCH_CPU_CHANNEL_COLUMNS
#else
#define OPBENCH_CPU_CHANNEL_COLUMNS
#endif

// One thread's passes over channels that lie side by side, with tables of a value for each column.
// Only whole slices get scalar work, so a group's gamma and beta are applied to the tables.

#include <utility>

#include "kernels/cpu/channel_map-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {

template <class Steps>
class ChannelColumns {
 public:
  ChannelColumns(const Steps& steps, const ChannelTasks& tasks)
      : steps_(steps), tasks_(tasks), layout_(tasks.layout) {
    if (is_grouped_) of_slices_.tensors.gamma = of_slices_.tensors.beta = nullptr;
  }

  // Channels that should be mapped before more are reduced.
  [[nodiscard]] int64_t channels_at_once() const { return layout_.channels; }

  HWY_NOINLINE void reduce(const ChannelPiece& piece) {
    if (keeps_softmax_sums_) {
      spread(0, centre_.data(), width_of(piece.channels));
      return add_rows(block_of(piece, piece.channels, piece.positions));
    }
    std::fill_n(piece.sums, piece.channels.size() / layout_.group, ChannelSums{});
    for_each_chunk(piece, [&](Range channels) HWY_ATTR {
      if constexpr (Steps::kIsGradient) {
        for_each_slice(piece, channels,
                       [&](int64_t, int64_t slice, int64_t at, int64_t width) OPBENCH_INLINED {
                         spread(steps_.centre(slice), &centre_[at], width);
                         if (is_grouped_) spread(steps_.tensors.rstd[slice], &gain_[at], width);
                       });
      }
      for (int64_t first = piece.positions.begin; first < piece.positions.end;
           first += kRowsInF32) {
        const Block block =
            block_of(piece, channels, {first, std::min(first + kRowsInF32, piece.positions.end)});
        add_rows(block);
        if (piece.gradients != nullptr) weigh(piece.gradients);
        for_each_slice(piece, channels,
                       [&](int64_t index, int64_t, int64_t at, int64_t width) OPBENCH_INLINED {
                         join<Steps>(piece.sums[index],
                                     sums_of_columns(static_cast<float>(block.rows), at, width));
                       });
      }
    });
  }

  HWY_NOINLINE void map(const ChannelPiece& piece) {
    if (keeps_softmax_sums_) {
      const bool is_log = steps_.problem.step == ChannelStep::log_softmax_gradient;
      return map_block(steps_, block_of(piece, piece.channels, piece.positions),
                       SoftmaxSums{(is_log ? firsts_ : seconds_).data()});
    }
    for_each_chunk(piece, [&](Range channels) HWY_ATTR {
      const Block block = block_of(piece, channels, piece.positions);
      // Narrow rows that follow one another are taken as one.
      const bool joins =
          block.width == block.pitch && block.width < 4 * kLanes && tasks_.positions >= 64;
      const int64_t repeats = joins ? kLanes : 1;
      const std::pair place(piece.sample, channels.begin);
      if (std::exchange(laid_out_, place) != place) lay_out_coefficients(piece, channels, repeats);
      const auto by = [this](int64_t i) OPBENCH_INLINED {
        return VectorCoefficients{get(&centre_[i]), get(&slope_[i]), get(&shift_[i]),
                                  get(&gain_[i])};
      };
      const int64_t left = block.rows % repeats;
      map_block(steps_,
                {block.offset, block.width * repeats, block.rows / repeats, block.pitch * repeats,
                 block.ahead},
                by);
      if (left > 0)
        map_block(steps_, {block.offset + (block.rows - left) * block.pitch, left * block.width},
                  by);
    });
  }

  // Hands over the gradients that have been gathered in the tables.
  void flush() {
    if (std::exchange(gathered_, 0) == 0) return;
    for (int64_t channel = chunk_.begin, at = 0; channel < chunk_.end;
         ++channel, at += tasks_.span) {
      gradients_[channel] += total(&dgamma_[at], tasks_.span);
      gradients_[layout_.channels + channel] += total(&dbeta_[at], tasks_.span);
    }
  }

 private:
  // The extra room also keeps tables from falling on the same cache sets.
  using Table = std::array<float, kChannelTile + 80>;

  [[nodiscard]] int64_t width_of(Range channels) const { return channels.size() * tasks_.span; }

  [[nodiscard]] Block block_of(const ChannelPiece& piece, Range channels, Range rows) const {
    const int64_t pitch = layout_.channels * tasks_.span;
    const int64_t width = width_of(channels);
    const int64_t size = size_of(steps_.problem.dtype);
    const int64_t rows_ahead =
        std::max(std::min(tasks_.positions, kRowsAtOnce), ceil_div(kUsualLookahead, width * size));
    // After a strip's few rows comes the strip beside it, unless the task has more samples.
    const bool goes_sideways =
        width < pitch && tasks_.positions <= kRowsInF32 && tasks_.shares == layout_.samples();
    return {(piece.sample * tasks_.positions + rows.begin) * pitch + channels.begin * tasks_.span,
            width, rows.size(), pitch, (goes_sideways ? width : rows_ahead * pitch) * size};
  }

  // Calls visit(channels) with as many as the tables hold.
  template <class Visit>
  void for_each_chunk(const ChannelPiece& piece, const Visit& visit) {
    for (int64_t first = piece.channels.begin; first < piece.channels.end;
         first += chunk_channels_) {
      const Range channels{first, std::min(first + chunk_channels_, piece.channels.end)};
      if (is_grouped_ && channels.begin != chunk_.begin) {
        flush();
        chunk_ = channels;
        lay_out_parameter(steps_.tensors.gamma, 1, gamma_);
        if (!Steps::kIsGradient) lay_out_parameter(steps_.tensors.beta, 0, beta_);
      }
      visit(channels);
    }
  }

  // Calls visit(index in the piece, slice, first column, columns) for what the chunk has of each.
  template <class Visit>
  HWY_INLINE void for_each_slice(const ChannelPiece& piece, Range channels,
                                 const Visit& visit) const {
    const int64_t first_slice =
        (piece.sample * layout_.channels + piece.channels.begin) / layout_.group;
    int64_t index = (channels.begin - piece.channels.begin) / layout_.group;
    for (int64_t channel = channels.begin; channel < channels.end; ++index) {
      const int64_t end =
          std::min(piece.channels.begin + (index + 1) * layout_.group, channels.end);
      visit(index, first_slice + index, width_of({channels.begin, channel}),
            width_of({channel, end}));
      channel = end;
    }
  }

  void lay_out_parameter(const void* tensor, float neutral, Table& table) {
    spread_parameter(tensor, steps_.problem.parameter_dtype, neutral, chunk_, tasks_.span,
                     table.data());
  }

  // Leaves each column's two sums in firsts_ and seconds_.
  HWY_NOINLINE void add_rows(const Block& given) {
    const Block block = given;  // as in map_block
    spread(0, firsts_.data(), block.width);
    spread(0, seconds_.data(), block.width);
    with_float_storage(steps_.problem.dtype, [&]<class Storage>(Storage) OPBENCH_INLINED {
      int64_t row = 0;
      for (; row + kRowsAtOnce <= block.rows; row += kRowsAtOnce)
        add_some_rows<Storage, kRowsAtOnce>(block, row);
      for (; row < block.rows; ++row) add_some_rows<Storage, 1>(block, row);
    });
  }

  template <class Storage, int64_t Rows>
  HWY_INLINE void add_some_rows(const Block& block, int64_t before) {
    const int64_t offset = block.offset + before * block.pitch;
    const Cursor<Storage> x(steps_.tensors.x, offset, block.ahead);
    const float share = float{Rows} / static_cast<float>(before + Rows);
    for_each_vector(block.width, [&](int64_t i, int64_t available) OPBENCH_INLINED {
      Floats first = splat(0);
      Floats second = splat(0);
      if constexpr (Steps::kIsGradient) {
        const Cursor<Storage> dy(steps_.tensors.dy, offset, block.ahead);
        for (int64_t row = 0; row < Rows; ++row) {
          const Floats term = dy(row * block.pitch + i, available);
          first = add(first, term);
          second = hn::MulAdd(term, hn::Sub(x(row * block.pitch + i, available), get(&centre_[i])),
                              second);
        }
      } else {
        std::array<Floats, Rows> values;
        for (int64_t row = 0; row < Rows; ++row) {
          values[row] = x(row * block.pitch + i, available);
          first = hn::MulAdd(values[row], splat(1.0F / Rows), first);
        }
        for (const Floats value : values)
          second = hn::MulAdd(hn::Sub(value, first), hn::Sub(value, first), second);
        // Chan's update.
        const Floats distance = hn::Sub(first, get(&firsts_[i]));
        first = hn::Mul(distance, splat(share));
        second = hn::MulAdd(hn::Mul(first, splat(static_cast<float>(before))), distance, second);
      }
      put(add(get(&firsts_[i]), first), &firsts_[i]);
      put(add(get(&seconds_[i]), second), &seconds_[i]);
    });
  }

  // Notes the columns' gradients, and gives them their weights in their slices.
  void weigh(float* gradients) {
    const int64_t width = width_of(chunk_);
    if (gathered_ == 0) {
      gradients_ = gradients;
      spread(0, dgamma_.data(), width);
      spread(0, dbeta_.data(), width);
    }
    for (int64_t i = 0; i < width; i += kLanes) {
      put(add(get(&dbeta_[i]), get(&firsts_[i])), &dbeta_[i]);
      put(hn::MulAdd(get(&seconds_[i]), get(&gain_[i]), get(&dgamma_[i])), &dgamma_[i]);
      put(hn::Mul(get(&firsts_[i]), get(&gamma_[i])), &firsts_[i]);
      put(hn::Mul(get(&seconds_[i]), get(&gamma_[i])), &seconds_[i]);
    }
    if (++gathered_ == kRowsInF32) flush();
  }

  static HWY_INLINE float total(const float* values, int64_t count) {
    return count == 1 ? *values : sum_over(count, Buffered{values});
  }

  [[nodiscard]] HWY_INLINE ChannelSums sums_of_columns(float rows, int64_t at,
                                                       int64_t width) const {
    if (Steps::kIsGradient || width == 1)
      return {rows, total(&firsts_[at], width), total(&seconds_[at], width)};
    const ChannelSums of_means = moments_of(Buffered{&firsts_[at]}, width, true);
    return {rows * of_means.count, of_means.mean,
            total(&seconds_[at], width) + rows * of_means.squares};
  }

  HWY_FLATTEN void lay_out_coefficients(const ChannelPiece& piece, Range channels,
                                        int64_t repeats) {
    for_each_slice(piece, channels,
                   [&](int64_t index, int64_t slice, int64_t at, int64_t width) OPBENCH_INLINED {
                     const Coefficients by =
                         of_slices_.coefficients(conclude(steps_, piece, index, slice), slice);
                     const auto set = [&](float value, Table& table) OPBENCH_INLINED {
                       if (width > 1) return spread(value, &table[at], width);
                       table[at] = value;
                     };
                     set(by.centre, centre_);
                     set(by.slope, slope_);
                     set(by.shift, shift_);
                     if (Steps::kIsGradient) set(by.gain, gain_);
                   });
    const int64_t width = width_of(channels);
    Table& scaled = Steps::kIsGradient ? gain_ : slope_;
    for (int64_t i = 0; is_grouped_ && i < width; i += kLanes) {
      put(hn::Mul(get(&scaled[i]), get(&gamma_[i])), &scaled[i]);
      if (!Steps::kIsGradient) put(get(&beta_[i]), &shift_[i]);
    }
    for (Table* table : {&centre_, &slope_, &shift_, &gain_}) {
      for (int64_t done = width; done < width * repeats; done *= 2)
        std::copy_n(table->begin(), done, table->begin() + done);
    }
  }

  static constexpr int64_t kRowsAtOnce = 4;

  const Steps& steps_;
  const ChannelTasks& tasks_;
  const ChannelLayout& layout_;
  Steps of_slices_ = steps_;
  bool is_softmax_ = Steps::kIsGradient && steps_.problem.step != ChannelStep::norm_gradient;
  bool is_grouped_ = !layout_.across_batch && !is_softmax_;
  // So short an axis cannot repay any scalar work.
  bool keeps_softmax_sums_ = is_softmax_ && tasks_.parts == 1 && tasks_.positions <= kRowsInF32;
  int64_t chunk_channels_ = kChannelTile / tasks_.span;
  Range chunk_{-1, -1};                           // whose parameters are in the tables
  std::pair<int64_t, int64_t> laid_out_{-1, -1};  // the sample and channel of the coefficients
  float* gradients_ = nullptr;
  int64_t gathered_ = 0;  // terms in dgamma_ and dbeta_
  alignas(64) Table firsts_;
  Table seconds_;
  Table centre_;
  Table slope_;
  Table shift_;
  Table gain_;
  Table gamma_;
  Table beta_;
  Table dgamma_;
  Table dbeta_;
};

}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
