#pragma once

// How a channel operator is cut up for threads. The cuts depend on the shape alone.

#include <algorithm>

#include "kernels/channel_steps.hpp"
#include "kernels/cpu/parallel.hpp"

namespace opbench::cpu {

inline constexpr std::int64_t kChannelTile = 2048;  // elements that are worked on at a time
inline constexpr std::int64_t kRowsInF32 = 256;     // then sums go on in f64

// A norm's count, mean and squares, or a gradient's sums of dy and of dy * (x - centre) in the
// places of the last two.
using ChannelSums = RunningMoments<double>;

// Some positions of whole groups of channels, in one sample.
struct ChannelPiece {
  std::int64_t sample;
  Range channels;
  Range positions;
  bool is_first_part;
  ChannelSums* sums;  // for each of its slices
  float* gradients;   // a group norm's dgamma and then dbeta, which it adds to
};

// Long runs are taken one by one. Otherwise the tensor is rows, in which a channel has `span`
// neighbouring columns, and positions are rows.
//
// A "whole" is a strip of channels in a share of the samples. A task is one part of its positions.
struct ChannelTasks {
  static constexpr std::int64_t kEnough = 64;
  static constexpr std::int64_t kFewRows = 4;
  static constexpr std::int64_t kLongRun = 64;
  static constexpr std::int64_t kLongLoneRun = 1024;  // whose neighbours belong to other slices

  ChannelLayout layout;
  bool reduces;
  bool in_runs = layout.has_runs() &&
                 (layout.across_batch ? layout.spatial >= kLongLoneRun || layout.batch < kFewRows
                                      : layout.spatial >= kLongRun);
  std::int64_t span = layout.has_runs() && !in_runs ? layout.spatial : 1;
  std::int64_t positions = layout.positions() / span;
  std::int64_t strip_groups = ceil_div(layout.groups(), wanted_strips());
  std::int64_t strips = ceil_div(layout.groups(), strip_groups);
  // Shares and parts must be long enough to repay their sums for each channel.
  std::int64_t parts =
      std::max<std::int64_t>(1, std::min({kEnough / (layout.samples() * strips),
                                          layout.slice_length() * strip_groups / (8 * kChannelTile),
                                          positions / (in_runs ? kChannelTile : 32)}));
  std::int64_t shares = std::min({layout.samples(), ceil_div(2 * kEnough, strips),
                                  ceil_div(layout.samples() * layout.positions(), 16)});

  explicit ChannelTasks(const ChannelProblem& of) : layout(of.layout), reduces(of.reduces()) {}

  [[nodiscard]] std::int64_t wholes() const { return shares * strips; }
  [[nodiscard]] Range samples_of(std::int64_t whole) const {
    return share_of(layout.samples(), shares, whole / strips);
  }
  [[nodiscard]] Range channels_of(std::int64_t whole) const {
    const std::int64_t strip = strip_groups * layout.group;
    return {whole % strips * strip, std::min((whole % strips + 1) * strip, layout.channels)};
  }

  // The workspace has these, and then the gradients of each share and part. With several parts,
  // a share is one sample.
  [[nodiscard]] std::int64_t sums() const {
    return parts == 1 ? 0 : wholes() * parts * strip_groups;
  }
  [[nodiscard]] std::int64_t gradients() const { return shares * parts * 2 * layout.channels; }

 private:
  [[nodiscard]] std::int64_t wanted_strips() const {
    if (in_runs) return ceil_div(kEnough, layout.samples());
    // Narrow strips are slow to fetch, but few rows of them stay cached for the second pass.
    constexpr std::int64_t kCached = 65536;
    constexpr std::int64_t kNarrowest = 256;
    const std::int64_t for_threads = layout.samples() * layout.channels * span / (kEnough / 2);
    const std::int64_t columns =
        positions > (reduces ? 2 * kCached / kNarrowest : kEnough)
            ? kChannelTile
            : std::clamp(std::min(kCached / positions, for_threads), kNarrowest, kChannelTile);
    return ceil_div(layout.groups(), std::max<std::int64_t>(1, columns / span / layout.group));
  }
};

// A batch norm in inference goes in memory's order, unless columns repay their tables.
inline bool goes_in_order(const ChannelProblem& problem) {
  const ChannelLayout& layout = problem.layout;
  const std::int64_t shortest_run = problem.dtype == Dtype::f32 ? 64 : 160;
  return !problem.reduces() && layout.has_runs() &&
         (layout.spatial >= shortest_run || layout.batch < ChannelTasks::kFewRows);
}

// A softmax's gradient takes small samples in lots, and needs no workspace for that.
inline constexpr std::int64_t kLargestLot = 4096;

inline bool goes_in_lots(const ChannelProblem& problem) {
  const ChannelLayout& layout = problem.layout;
  const std::int64_t sample = layout.spatial * layout.channels;
  // Partial vectors cost nothing in a lot's buffers.
  const bool is_narrow = layout.channels < 16 || (layout.channels < 64 && layout.channels % 8 != 0);
  const bool is_small = sample < kLargestLot && (is_narrow ? layout.spatial : sample) < 256;
  return problem.is_gradient() && problem.step != ChannelStep::norm_gradient && is_small;
}

}  // namespace opbench::cpu
