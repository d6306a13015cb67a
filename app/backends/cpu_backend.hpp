#pragma once

#include "app/backends/backend.hpp"
#include "app/system/host.hpp"

namespace opbench {

// The host's memory, threads and clock. Work runs as it is queued.
class CpuBackend : public Backend {
 public:
  [[nodiscard]] DeviceInfo device() const override;
  [[nodiscard]] MemoryTraits memory_traits() const override;
  [[nodiscard]] std::size_t free_bytes() const override { return available_host_bytes(); }
  [[nodiscard]] double matrix_flops_per_us(Dtype dtype) const override;
  [[nodiscard]] std::string disturbance() const override;
  [[nodiscard]] std::optional<double> arithmetic_us() const override;

  Memory allocate(std::size_t bytes) override { return allocate_host(bytes); }
  [[nodiscard]] void* stream() const override { return nullptr; }
  void synchronize() override {}

  void fill(const Blocks& blocks, std::uint16_t pattern) override;
  void copy(std::byte* to, const std::byte* from, std::size_t bytes) override;
  void transfer(std::byte* to, const std::byte* from, std::size_t bytes) override {
    copy(to, from, bytes);
  }
  std::vector<std::uint64_t> fingerprints(const Blocks& blocks) override;

  [[nodiscard]] std::string clock_name(bool /*capture*/) const override { return "host clock"; }
  Timer make_timer(const Batch& batch, bool capture) override;

 private:
  std::size_t cache_ = processor_cache_bytes();
};

}  // namespace opbench
