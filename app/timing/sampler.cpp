#include "app/timing/sampler.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "app/timing/statistics.hpp"
#include "kernels/arithmetic.hpp"

namespace opbench {
namespace {

using namespace std::chrono_literals;

constexpr double kSampleMicroseconds = 1000;
constexpr double kTightNoise = 0.005;
constexpr double kTightMicroseconds = 0.015;  // for the shortest kernels
constexpr int kUsualRounds = 9;  // the fewest whose confidence interval survives an outlier
constexpr int kFewestRounds = 3;
constexpr int kMostRounds = 60;
constexpr auto kUsualTime = 250ms;
constexpr auto kLongestTime = 3s;

bool enough(const std::vector<std::vector<double>>& samples, int rounds,
            std::chrono::steady_clock::duration elapsed) {
  if (rounds < kUsualRounds) return rounds >= kFewestRounds && elapsed > kLongestTime;
  return rounds >= kMostRounds || elapsed > kUsualTime ||
         std::ranges::all_of(samples, [](const std::vector<double>& taken) {
           if (taken.empty()) return true;
           const Summary summary = summarize(taken);
           return summary.noise <= std::max(kTightNoise, kTightMicroseconds / summary.median);
         });
}

}  // namespace

int launches_per_sample(double single_launch_us) {
  return static_cast<int>(
      std::clamp<double>(std::ceil(kSampleMicroseconds / single_launch_us), 1, kMaxLaunches));
}

int buffer_sets_for(std::size_t bytes, std::size_t cache_bytes) {
  if (bytes > 64 * cache_bytes) return 1;  // what the cache can keep of it no longer matters
  const std::size_t between_turns = ceil_div(4 * cache_bytes, std::max<std::size_t>(bytes, 1));
  return static_cast<int>(std::min<std::size_t>(between_turns + 1, kMaxLaunches));
}

int in_place_sets_for(std::size_t bytes, const MemoryTraits& memory, bool hot_cache) {
  if (hot_cache) {
    return static_cast<int>(
        std::clamp<std::size_t>(memory.cache_bytes / 2 / bytes, 1, kMaxLaunches));
  }
  // A device's clock costs microseconds, which only a longer sample hides.
  return buffer_sets_for(bytes, (memory.is_host_memory ? 1 : 4) * memory.cache_bytes);
}

int lead_in_calls(std::size_t bytes, const MemoryTraits& memory, bool hot_cache) {
  // Larger calls evict their own code.
  return memory.is_host_memory && !hot_cache && bytes < 4 * memory.cache_bytes ? 1 : 0;
}

std::vector<std::vector<double>> sample_in_turn(std::span<const SampleSource> sources) {
  std::vector<std::vector<double>> samples(sources.size());
  const auto start = std::chrono::steady_clock::now();
  for (int round = 0; !enough(samples, round, std::chrono::steady_clock::now() - start); ++round) {
    for (std::size_t i = 0; i < sources.size(); ++i) {
      if (round > 0 && samples[i].empty()) continue;
      if (const auto sample = sources[i]()) {
        samples[i].push_back(*sample);
      } else {
        samples[i].clear();
      }
    }
  }
  return samples;
}

}  // namespace opbench
