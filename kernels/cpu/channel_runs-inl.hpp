// Compiled once for each Highway target, hence the toggling guard.
#if defined(OPBENCH_CPU_CHANNEL_RUNS) == defined(HWY_TARGET_TOGGLE)
#ifdef OPBENCH_CPU_CHANNEL_RUNS
#undef OPBENCH_CPU_CHANNEL_RUNS
#else
#define OPBENCH_CPU_CHANNEL_RUNS
#endif

// One thread's passes over channels that lie in long runs.

#include "kernels/cpu/channel_map-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {

template <class Steps>
HWY_INLINE void map_run(const Steps& steps, const Block& run, const Coefficients by) {
  map_block(steps, run, [by](int64_t) OPBENCH_INLINED {
    return VectorCoefficients{splat(by.centre), splat(by.slope), splat(by.shift), splat(by.gain)};
  });
}

// A batch norm in inference, on some of the tensor.
inline void map_in_order(const NormalisingSteps<Scalars>& steps, Range elements) {
  const ChannelLayout& layout = steps.problem.layout;
  std::array<Coefficients, kChannelTile> table;
  const int64_t first = elements.begin / layout.spatial;
  const int64_t end = ceil_div(elements.end, layout.spatial);
  for (int64_t run = first, channel = first % layout.channels; run < end; ++run) {
    Coefficients& by = table[channel % kChannelTile];
    const bool is_known = run - first >= layout.channels && layout.channels <= kChannelTile;
    if (!is_known) by = steps.coefficients(steps.from_running(channel), channel);
    const int64_t begin = std::max(run * layout.spatial, elements.begin);
    map_run(steps, {begin, std::min((run + 1) * layout.spatial, elements.end) - begin}, by);
    if (++channel == layout.channels) channel = 0;
  }
}

template <class Steps>
class ChannelRuns {
 public:
  ChannelRuns(const Steps& steps, const ChannelTasks& tasks)
      : steps_(steps), layout_(tasks.layout) {
    const int64_t run_bytes = layout_.spatial * size_of(steps.problem.dtype);
    // What lies past a run is the next slice, and is worth fetching only if that comes soon.
    constexpr int64_t kSoon = 131072;
    if (layout_.across_batch && run_bytes < 4 * kUsualLookahead &&
        layout_.batch * run_bytes > kSoon)
      ahead_ = layout_.channels * run_bytes * ceil_div(kUsualLookahead / 2, run_bytes);
  }

  // Channels that should be mapped before more are reduced. Short slices go several at a time, so
  // that their chains of scalar work overlap.
  [[nodiscard]] int64_t channels_at_once() const { return channels_at_once_; }

  HWY_NOINLINE void reduce(const ChannelPiece& piece) const {
    for_each_slice(piece, [&](int64_t index, int64_t slice, int64_t first) HWY_ATTR {
      ChannelSums total;
      // A norm weighs all its channels alike, so it takes whole neighbours as one run.
      if (!Steps::kIsGradient && !layout_.across_batch &&
          piece.positions.size() == layout_.spatial) {
        const int64_t length = layout_.slice_length();
        for (int64_t done = 0; done < length; done += kChannelTile)
          total.join(
              sums_of({slice * length + done, std::min(kChannelTile, length - done)}, slice));
        piece.sums[index] = total;
        return;
      }
      for (int64_t channel = first; channel < first + layout_.group; ++channel) {
        ChannelSums own;
        for_each_run(piece, channel, kChannelTile,
                     [&](const Block& run) HWY_ATTR { join<Steps>(own, sums_of(run, slice)); });
        join<Steps>(total, own, weigh(piece, slice, channel, own));
      }
      piece.sums[index] = total;
    });
  }

  HWY_NOINLINE void map(const ChannelPiece& piece) const {
    for_each_slice(piece, [&](int64_t index, int64_t slice, int64_t first) HWY_ATTR {
      const SliceResult result = conclude(steps_, piece, index, slice);
      for (int64_t channel = first; channel < first + layout_.group; ++channel) {
        const Coefficients by = steps_.coefficients(result, channel);
        for_each_run(piece, channel, layout_.spatial,
                     [&](const Block& run) HWY_ATTR { map_run(steps_, run, by); });
      }
    });
  }

  static void flush() {}

 private:
  // Calls visit(index in the piece, slice, first channel).
  template <class Visit>
  void for_each_slice(const ChannelPiece& piece, const Visit& visit) const {
    const int64_t first_slice =
        (piece.sample * layout_.channels + piece.channels.begin) / layout_.group;
    for (int64_t index = 0, channel = piece.channels.begin; channel < piece.channels.end;
         ++index, channel += layout_.group)
      visit(index, first_slice + index, channel);
  }

  template <class Visit>
  void for_each_run(const ChannelPiece& piece, int64_t channel, int64_t longest,
                    const Visit& visit) const {
    const int64_t spatial = layout_.spatial;
    int64_t sample = piece.sample;
    int64_t within = piece.positions.begin;
    if (within >= spatial) {
      sample += within / spatial;
      within %= spatial;
    }
    for (int64_t left = piece.positions.size(); left > 0;) {
      const int64_t count = std::min({longest, spatial - within, left});
      visit(Block{.offset = (sample * layout_.channels + channel) * spatial + within,
                  .width = count,
                  .ahead = ahead_});
      left -= count;
      within += count;
      if (within == spatial) {
        within = 0;
        ++sample;
      }
    }
  }

  [[nodiscard]] HWY_NOINLINE ChannelSums sums_of(const Block& run, int64_t slice) const {
    return with_float_storage(steps_.problem.dtype, [&]<class Storage>(Storage) OPBENCH_INLINED {
      const Cursor<Storage> x(steps_.tensors.x, run.offset, run.ahead);
      if constexpr (Steps::kIsGradient) {
        const Cursor<Storage> dy(steps_.tensors.dy, run.offset, run.ahead);
        const Floats centre = splat(steps_.centre(slice));
        const auto product = [&](int64_t i, int64_t available) OPBENCH_INLINED {
          return hn::Mul(dy(i, available), hn::Sub(x(i, available), centre));
        };
        const ChannelStep step = steps_.problem.step;
        return ChannelSums{
            0, step == ChannelStep::softmax_gradient ? 0 : sum_over(run.width, dy),
            step == ChannelStep::log_softmax_gradient ? 0 : sum_over(run.width, product)};
      } else {
        return moments_of(x, run.width, true);
      }
    });
  }

  // Notes a channel's gradients, and gives its weight in its slice.
  [[nodiscard]] double weigh(const ChannelPiece& piece, int64_t slice, int64_t channel,
                             const ChannelSums& sums) const {
    if (piece.gradients == nullptr) return 1;
    piece.gradients[channel] += static_cast<float>(sums.squares) * steps_.tensors.rstd[slice];
    piece.gradients[layout_.channels + channel] += static_cast<float>(sums.mean);
    return steps_.gamma(channel);
  }

  const Steps& steps_;
  const ChannelLayout& layout_;
  int64_t ahead_ = kUsualLookahead;
  int64_t channels_at_once_ = layout_.group * ceil_div(kChannelTile / 2, layout_.slice_length());
};

}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
