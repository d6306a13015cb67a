#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "app/backends/backend.hpp"

namespace opbench {

inline constexpr int kMaxLaunches = 64;

// How many launches make a sample long enough for the clock's own cost to vanish.
int launches_per_sample(double single_launch_us);

// How many sets of buffers to rotate through, so that each has left the cache by its next turn.
int buffer_sets_for(std::size_t bytes, std::size_t cache_bytes);

// The same for an operator that overwrites its inputs, where a sample has a set for each launch.
int in_place_sets_for(std::size_t bytes, const MemoryTraits& memory, bool hot_cache);

// The untimed calls that open a sample. Clearing a processor's cache evicts code too, which a
// stream of calls would find there: PyTorch's takes as long to fetch as ten of its small calls.
int lead_in_calls(std::size_t bytes, const MemoryTraits& memory, bool hot_cache);

// Takes one sample, or gives nothing to drop out.
using SampleSource = std::function<std::optional<double>()>;

// Samples the sources in turn, so that drift hits all alike, until each median is known well or
// time runs out. A source that dropped out is left with no samples.
std::vector<std::vector<double>> sample_in_turn(std::span<const SampleSource> sources);

}  // namespace opbench
