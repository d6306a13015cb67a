#pragma once

#include <omp.h>

#include <algorithm>
#include <cstdint>

namespace opbench::cpu {

struct Range {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

// One of `parts` consecutive, nearly equal shares of [0, count).
inline Range share_of(std::int64_t count, std::int64_t parts, std::int64_t part) {
  const std::int64_t size = count / parts;
  const std::int64_t larger_parts = count % parts;
  const std::int64_t begin = part * size + std::min(part, larger_parts);
  return {begin, begin + size + (part < larger_parts ? 1 : 0)};
}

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
  if (team <= 1) {
    work(Range{0, count});
    return;
  }
#pragma omp parallel num_threads(team)
  work(share_of(count, omp_get_num_threads(), omp_get_thread_num()));
}

}  // namespace opbench::cpu
