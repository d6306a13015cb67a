#include "app/backends/cpu_backend.hpp"

#include <omp.h>

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cstring>
#include <numeric>

#include "app/data/mix.hpp"
#include "kernels/cpu/attention.hpp"
#include "kernels/registry.hpp"
#include "reference/usage_error.hpp"

namespace opbench {
namespace {

// Below this much for each thread, waking them costs more than they save.
constexpr std::size_t kBytesPerThread = std::size_t{32} << 10;

int threads_for(std::size_t bytes) {
  return bytes < kBytesPerThread * 2 ? 1 : omp_get_max_threads();
}

double microseconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
      .count();
}

const Registration<BackendProvider> registration({"cpu", false, [](int /*device*/) {
                                                    return std::make_unique<CpuBackend>();
                                                  }});

}  // namespace

DeviceInfo CpuBackend::device() const {
  return {.backend = {"cpu", {}},
          .model = fmt::format("{}, {} threads", processor_name(), omp_get_max_threads()),
          .default_baseline = "eigen"};
}

MemoryTraits CpuBackend::memory_traits() const {
  return {.cache_bytes = cache_, .largest_floor_copy = 4 * cache_, .is_host_memory = true};
}

// That of f32 vectors; a processor's matrix units, if it has any, are not counted.
double CpuBackend::matrix_flops_per_us(Dtype /*dtype*/) const {
  static const double each = cpu::measure_flops_per_us();
  return each * omp_get_max_threads();
}

std::string CpuBackend::disturbance() const {
  return cores_are_oversubscribed() ? "other programs were competing for the cores" : "";
}

// Its chains are independent, so that it needs all of a core's units, as a good kernel does.
std::optional<double> CpuBackend::arithmetic_us() const {
  constexpr std::uint64_t kSteps = 60'000;
  const auto start = std::chrono::steady_clock::now();
#pragma omp parallel
  {
    std::array<std::uint64_t, 6> chains{1, 2, 3, 4, 5, 6};
    for (std::uint64_t step = 0; step < kSteps; ++step) {
      for (std::uint64_t& chain : chains) chain = std::rotl(chain, 7) + (chain ^ step);
    }
    [[maybe_unused]] const volatile std::uint64_t kept = std::reduce(chains.begin(), chains.end());
  }
  return microseconds_since(start);
}

void CpuBackend::fill(const Blocks& blocks, std::uint16_t pattern) {
  for (int block = 0; block < blocks.count; ++block) {
    auto* words = reinterpret_cast<std::uint16_t*>(blocks.start + block * blocks.stride);
#pragma omp parallel for num_threads(threads_for(blocks.bytes))
    for (std::size_t i = 0; i < blocks.bytes / sizeof(pattern); ++i) words[i] = pattern;
  }
}

void CpuBackend::copy(std::byte* to, const std::byte* from, std::size_t bytes) {
  const int threads = threads_for(bytes);
  if (threads == 1) {
    std::memcpy(to, from, bytes);
    return;
  }
  constexpr std::size_t kCacheLine = 64;
  const std::size_t share = round_up(ceil_div(bytes, threads), kCacheLine);
#pragma omp parallel for
  for (std::size_t first = 0; first < bytes; first += share) {
    std::memcpy(to + first, from + first, std::min(share, bytes - first));
  }
}

std::vector<std::uint64_t> CpuBackend::fingerprints(const Blocks& blocks) {
  std::vector<std::uint64_t> sums;
  for (int block = 0; block < blocks.count; ++block) {
    const auto* words = reinterpret_cast<std::uint64_t*>(blocks.start + block * blocks.stride);
    std::uint64_t sum = 0;
#pragma omp parallel for reduction(+ : sum) num_threads(threads_for(blocks.bytes))
    for (std::size_t i = 0; i < blocks.bytes / sizeof(sum); ++i) sum += mix(words[i], i);
    sums.push_back(sum);
  }
  return sums;
}

Timer CpuBackend::make_timer(const Batch& batch, bool /*capture*/) {
  return [batch] {
    batch.prepare();
    const auto start = std::chrono::steady_clock::now();
    batch.work();
    const double elapsed = microseconds_since(start);
    batch.finish();
    return elapsed;
  };
}

}  // namespace opbench
