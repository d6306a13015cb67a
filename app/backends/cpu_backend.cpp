#include "app/backends/cpu_backend.hpp"

#include <omp.h>

#include <algorithm>
#include <chrono>
#include <cstring>

#include "app/data/mix.hpp"
#include "app/system/host.hpp"
#include "kernels/registry.hpp"
#include "reference/usage_error.hpp"

namespace opbench {
namespace {

// Below this much for each thread, waking them costs more than they save.
constexpr std::size_t kBytesPerThread = std::size_t{32} << 10;

int threads_for(std::size_t bytes) {
  return bytes < kBytesPerThread * 2 ? 1 : omp_get_max_threads();
}

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(DeviceInfo device) : device_(std::move(device)) {}

  [[nodiscard]] DeviceInfo device() const override { return device_; }

  [[nodiscard]] MemoryTraits memory_traits() const override {
    return {.cache_bytes = cache_, .largest_floor_copy = 4 * cache_, .is_host_memory = true};
  }

  [[nodiscard]] std::size_t free_bytes() const override { return available_host_bytes(); }
  Memory allocate(std::size_t bytes) override { return allocate_host(bytes); }
  [[nodiscard]] void* stream() const override { return nullptr; }
  void synchronize() override {}

  void fill(const Blocks& blocks, std::uint16_t pattern) override {
    for (int block = 0; block < blocks.count; ++block) {
      auto* words = reinterpret_cast<std::uint16_t*>(blocks.start + block * blocks.stride);
#pragma omp parallel for num_threads(threads_for(blocks.bytes))
      for (std::size_t i = 0; i < blocks.bytes / sizeof(pattern); ++i) words[i] = pattern;
    }
  }

  void copy(std::byte* to, const std::byte* from, std::size_t bytes) override {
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

  void transfer(std::byte* to, const std::byte* from, std::size_t bytes) override {
    copy(to, from, bytes);
  }

  std::vector<std::uint64_t> fingerprints(const Blocks& blocks) override {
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

  [[nodiscard]] std::vector<std::string> timing_methods() const override { return {"host clock"}; }

  Timer make_timer(const std::string& /*method*/, const Batch& batch) override {
    return [batch] {
      batch.prepare();
      const auto start = std::chrono::steady_clock::now();
      batch.work();
      const auto stop = std::chrono::steady_clock::now();
      return std::chrono::duration<double, std::micro>(stop - start).count();
    };
  }

 private:
  DeviceInfo device_;
  std::size_t cache_ = processor_cache_bytes();
};

std::unique_ptr<Backend> open_cpu(int /*device*/) {
  return make_host_backend(
      {.backend = {"cpu", {}},
       .model = fmt::format("{}, {} threads", processor_name(), omp_get_max_threads()),
       .default_baseline = "eigen"});
}

const Registration<BackendProvider> registration({"cpu", false, open_cpu});

}  // namespace

std::unique_ptr<Backend> make_host_backend(DeviceInfo device) {
  return std::make_unique<CpuBackend>(std::move(device));
}

}  // namespace opbench
