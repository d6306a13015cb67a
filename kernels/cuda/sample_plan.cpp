#include "kernels/cuda/sample_plan.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "kernels/cuda/candidates.hpp"

namespace opbench::cuda {
namespace {

using std::int64_t;

constexpr int64_t kTileBytes = 16384;
constexpr int64_t kLongestSlice = 1024;
constexpr int64_t kFewestElements = 1 << 15;

bool suits(const ChannelWork& work) {
  const ChannelLayout& layout = work.layout;
  if (!work.aligned || layout.across_batch || layout.slice_length() > kLongestSlice) return false;
  if (layout.spatial == 1) return true;
  // Otherwise a slice's elements must be evenly spaced, and each channel's sums are not taken.
  if (layout.group > 1 || work.sums_parameters || layout.elements() < kFewestElements) return false;
  // The other kernels do well once they can load whole vectors.
  if (layout.has_runs())
    return layout.spatial <= 64 && !work.has_even_runs(channel_vector(work.element_bytes));
  return !work.has_parameters && layout.channels < 16 &&
         layout.channels % channel_vector(work.element_bytes) != 0;
}

}  // namespace

std::optional<SamplePlan> sample_plan(const ChannelWork& work, const DeviceLimits& device) {
  if (!suits(work)) return {};
  const ChannelLayout& layout = work.layout;
  const int64_t sample_bytes = layout.channels * layout.spatial * work.element_bytes;
  const int64_t wanted = std::min(kTileBytes / work.inputs / sample_bytes,
                                  layout.batch / (2 * int64_t{device.multiprocessors}));
  const int64_t samples =
      round_up(std::max(wanted, ceil_div(kSampleThreads / kWarp, layout.groups())),
               kVectorBytes / std::gcd(sample_bytes, kVectorBytes));
  const int64_t shared_bytes = work.inputs * samples * sample_bytes +
                               (work.sums_parameters ? layout.channels * kParcelBytes : 0);
  if (shared_bytes > device.shared_per_block / 3) return {};

  // Enough lanes to keep the threads busy, and the banks of shared memory too.
  const int64_t length = layout.slice_length();
  const bool is_contiguous = layout.spatial == 1 || layout.has_runs();
  const int64_t lanes = std::max(kSampleThreads / (samples * layout.groups()),
                                 is_contiguous ? std::gcd(length, 4 * kWarp) / 8 : 1);
  SamplePlan plan{.samples = static_cast<int>(samples),
                  .lanes = static_cast<int>(std::bit_floor<std::uint64_t>(
                      std::clamp<int64_t>(lanes, 1, std::min<int64_t>(length, kWarp)))),
                  .groups = std::min(ceil_div(layout.batch, samples), kMaxBlocks),
                  .input_bytes = static_cast<int>(samples * sample_bytes),
                  .shared_bytes = static_cast<int>(shared_bytes)};
  if (work.sums_parameters) {
    const int resident = resident_blocks(plan.threads, plan.shared_bytes, device, 1024);
    plan.groups = std::min<int64_t>(plan.groups, int64_t{resident} * device.multiprocessors);
  }
  return plan;
}

}  // namespace opbench::cuda
