#pragma once

// For a softmax's gradient along a short, strided axis: a thread holds a few whole slices in
// registers. Host code only.

#include <bit>
#include <optional>

#include "kernels/cuda/candidates.hpp"
#include "kernels/cuda/channel_plan.hpp"

namespace opbench::cuda {

inline constexpr int kShortAxisThreads = 128;

// A pack is a vector of neighbouring slices' elements, or a single element.
constexpr int longest_short_axis(int width) { return width == 1 ? 16 : 8; }
OPBENCH_HOST_DEVICE constexpr int columns_of_thread(int length, int width) {
  const int packs = width == 1 ? 16 : 4;
  return length >= packs ? 1 : packs / (length == 1 ? 2 : length);
}

struct ShortAxisPlan {
  int width = 1;
  int length = 0;  // that a thread has room for: a power of two
  std::int64_t groups = 0;
  int threads = kShortAxisThreads;
  int shared_bytes = 0;
  Team team;

  [[nodiscard]] std::int64_t blocks() const { return groups; }
  [[nodiscard]] static std::int64_t parameter_parts(const ChannelWork& /*work*/) { return 0; }
};

// None where another plan is faster. The work must not be empty.
inline std::optional<ShortAxisPlan> short_axis_plan(const ChannelWork& work) {
  const ChannelLayout& layout = work.layout;
  constexpr std::int64_t kNarrowest = 16;
  const int vector = channel_vector(work.element_bytes);
  const int width = work.aligned && layout.channels % vector == 0 ? vector : 1;
  if (work.has_parameters || layout.spatial > longest_short_axis(width) ||
      layout.slices() > kMaxBlocks / 2 || (layout.channels < kNarrowest && layout.spatial > 1))
    return {};
  const auto length = static_cast<int>(std::bit_ceil<std::uint64_t>(layout.spatial));
  return ShortAxisPlan{
      width, length,
      ceil_div(layout.slices() / width, kShortAxisThreads * columns_of_thread(length, width))};
}

}  // namespace opbench::cuda
