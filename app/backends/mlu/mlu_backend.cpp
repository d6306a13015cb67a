// A Cambricon device through CNRT. It is built for a card, and again for the simulator.

#include <fmt/format.h>

#include "app/backends/backend.hpp"
#include "app/data/mix.hpp"
#include "kernels/mlu/device.hpp"
#include "kernels/mlu/kernels.hpp"
#include "kernels/registry.hpp"
#include "reference/usage_error.hpp"

#ifdef OPBENCH_MLU_SIMULATED
#include "kernels/mlu/sim/device.hpp"
#endif

namespace opbench::mlu::OPBENCH_MLU {
namespace {

std::shared_ptr<std::remove_pointer_t<cnrtNotifier_t>> make_notifier() {
  cnrtNotifier_t notifier = nullptr;
  check(cnrtNotifierCreate(&notifier), "creating a notifier");
  return {notifier, cnrtNotifierDestroy};
}

class MluBackend : public Backend {
 public:
  explicit MluBackend(int index) : index_(index) {
    const cnrtRet_t status = cnrtGetDeviceCount(&siblings_);
    if (status == cnrtErrorNoDevice || (status == cnrtSuccess && siblings_ == 0))
      throw NoDevice("no MLU is visible");
    check(status, "CNRT does not start (--backend cpu runs without it)");
    if (std::cmp_greater_equal(index, siblings_))
      fail<NoDevice>("there is no {0}:{1}; the last is {0}:{2}", kBackend, index, siblings_ - 1);
    check(cnrtSetDevice(index), "opening the MLU");
    check(cnrtGetDeviceProperties(&properties_, index), "describing the MLU");
    check(cnrtQueueCreate(&queue_), "creating a queue");
  }
  MluBackend(const MluBackend&) = delete;
  MluBackend& operator=(const MluBackend&) = delete;
  ~MluBackend() override { cnrtQueueDestroy(queue_); }

  [[nodiscard]] DeviceInfo device() const override {
    return {.backend = {kBackend, std::to_string(index_)},
            .model = properties_.name,
            .default_baseline = "cnnl",
            .siblings = static_cast<int>(siblings_),
            .architecture = fmt::format("mtp_{}", attribute(cnrtAttrISAVersion))};
  }

  [[nodiscard]] MemoryTraits memory_traits() const override {
    return {.cache_bytes =
                static_cast<std::size_t>(std::max(attribute(cnrtAttrMaxL2CacheSize), 1 << 20)),
            .largest_floor_copy = std::size_t{256} << 20};
  }

  [[nodiscard]] std::size_t free_bytes() const override {
    std::size_t free = 0;
    std::size_t total = 0;
    check(cnrtMemGetInfo(&free, &total), "asking for free MLU memory");
    return free;
  }

  // CNRT does not tell it, so the floor is the copy alone.
  [[nodiscard]] double matrix_flops_per_us(Dtype /*dtype*/) const override { return INFINITY; }
  [[nodiscard]] std::string disturbance() const override { return {}; }

  Memory allocate(std::size_t bytes) override {
    void* memory = nullptr;
    if (bytes > 0) check(cnrtMalloc(&memory, bytes), "allocating MLU memory");
    auto* start = static_cast<std::byte*>(memory);
    allocations_[start] = bytes;
    return {start, [this](std::byte* freed) {
              allocations_.erase(freed);
              cnrtFree(freed);
            }};
  }

  [[nodiscard]] void* stream() const override { return queue_; }

  void synchronize() override {
    const cnrtRet_t launched = cnrtGetLastError();
    check(cnrtQueueSync(queue_), "a kernel failed");
    check(launched, "a launch failed");
  }

  void fill(const Blocks& blocks, std::uint16_t pattern) override {
    OPBENCH_MLU::fill(blocks.start, blocks.bytes, blocks.count, blocks.stride, pattern,
                      core_count(), queue_);
  }

  void copy(std::byte* to, const std::byte* from, std::size_t bytes) override {
    check(cnrtMemcpyAsync(to, const_cast<std::byte*>(from), bytes, queue_, cnrtMemcpyDevToDev),
          "copying on the MLU");
  }

  // CNRT's plain copy does not wait for the queue.
  void transfer(std::byte* to, const std::byte* from, std::size_t bytes) override {
    if (bytes == 0) return;
    synchronize();
    check(cnrtMemcpy(to, const_cast<std::byte*>(from), bytes,
                     owns(to) ? cnrtMemcpyHostToDev : cnrtMemcpyDevToHost),
          "copying with the host");
  }

  // On the host, as the cores have no vectors of 64-bit products.
  std::vector<std::uint64_t> fingerprints(const Blocks& blocks) override {
    const std::size_t count = blocks.bytes / sizeof(std::uint64_t);
    std::vector<std::uint64_t> words(std::min<std::size_t>(count, 1 << 20));
    std::vector<std::uint64_t> sums(blocks.count);
    for (int block = 0; block < blocks.count; ++block) {
      for (std::size_t first = 0; first < count; first += words.size()) {
        const std::size_t taken = std::min(words.size(), count - first);
        transfer(reinterpret_cast<std::byte*>(words.data()),
                 blocks.start + block * blocks.stride + first * sizeof(words[0]),
                 taken * sizeof(words[0]));
        for (std::size_t i = 0; i < taken; ++i) sums[block] += mix(words[i], first + i);
      }
    }
    return sums;
  }

  [[nodiscard]] std::string clock_name(bool /*capture*/) const override { return "notifiers"; }

  Timer make_timer(const Batch& batch, bool capture) override {
    // Notifiers see only their own queue.
    if (!capture)
      throw std::runtime_error("on an MLU, a call can be timed only if it launches on `stream`");
    return [this, batch, start = make_notifier(), stop = make_notifier()] {
      batch.prepare();
      check(cnrtPlaceNotifier(start.get(), queue_), "placing a notifier");
      batch.work();
      check(cnrtPlaceNotifier(stop.get(), queue_), "placing a notifier");
      batch.finish();
      synchronize();
      float microseconds = 0;
      check(cnrtNotifierDuration(start.get(), stop.get(), &microseconds), "reading the notifiers");
      return microseconds;
    };
  }

 private:
  [[nodiscard]] bool owns(const std::byte* address) const {
    const auto after = allocations_.upper_bound(address);
    return after != allocations_.begin() &&
           address < std::prev(after)->first + std::prev(after)->second;
  }

  int index_;
  unsigned siblings_ = 0;
  cnrtDeviceProp_t properties_{};
  cnrtQueue_t queue_ = nullptr;
  std::map<const std::byte*, std::size_t> allocations_;
};

#ifdef OPBENCH_MLU_SIMULATED

class SimulatedBackend final : public MluBackend {
 public:
  using MluBackend::MluBackend;

  [[nodiscard]] DeviceInfo device() const override {
    DeviceInfo info = MluBackend::device();
    info.backend.device.clear();
    info.default_baseline = "builtin";
    info.is_simulated = true;
    return info;
  }

  [[nodiscard]] MemoryTraits memory_traits() const override { return {.is_host_memory = true}; }

  void synchronize() override {
    if (const std::string fault = opbench_sim::take_fault(); !fault.empty())
      throw std::runtime_error("the simulator stopped a kernel: " + fault);
    MluBackend::synchronize();
  }

  std::optional<SimulatedCounts> take_simulated_counts() override {
    const auto [offchip_bytes, busiest_core] = opbench_sim::take_counts();
    return SimulatedCounts{offchip_bytes, busiest_core};
  }
};

const Registration<BackendProvider> registration(
    {kBackend, false, [](int device) { return std::make_unique<SimulatedBackend>(device); }});

#else

const Registration<BackendProvider> registration({kBackend, true, [](int device) {
                                                    return std::make_unique<MluBackend>(device);
                                                  }});

#endif

}  // namespace
}  // namespace opbench::mlu::OPBENCH_MLU
