#pragma once

#include <hwy/cache_control.h>
#include <omp.h>

#include <algorithm>
#include <cstdint>

#include "kernels/range.hpp"

namespace opbench::cpu {

// A thread must have enough work to repay waking it.
inline int threads_for(std::int64_t elements) {
  constexpr std::int64_t kMinElementsPerThread = 16384;
  return static_cast<int>(
      std::clamp<std::int64_t>(elements / kMinElementsPerThread, 1, omp_get_max_threads()));
}

// Calls work(Range) on up to `threads` threads, with ranges that together cover [0, count).
template <class Work>
void parallel_ranges(std::int64_t count, int threads, const Work& work) {
  const int team = static_cast<int>(std::min<std::int64_t>(threads, count));
  const auto take = [&](Range range) {
    work(range);
    hwy::FlushStream();  // streamed stores are unordered, so other threads might miss them
  };
  if (team <= 1) return take({0, count});
  // A team of another size would end threads or start them, which takes longer than most kernels.
#pragma omp parallel
  {
    const int workers = std::min(team, omp_get_num_threads());
    if (omp_get_thread_num() < workers) take(share_of(count, workers, omp_get_thread_num()));
  }
}

}  // namespace opbench::cpu
