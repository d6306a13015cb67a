// Three "mlu" devices that are really the host, with a clock that moves only when told to. They
// let tests cover several devices, and the gate, with no hardware and no timing.

#include <cstdlib>
#include <fstream>
#include <iterator>
#include <utility>

#include "app/backends/cpu_backend.hpp"
#include "tests/planted/sequential_softmax.hpp"

namespace opbench::planted {
namespace {

constexpr std::size_t kCacheBytes = 65536;

double clock_us = 0;
bool code_is_cached = false;

class PretendBackend final : public CpuBackend {
 public:
  explicit PretendBackend(int index) : index_(index) {}

  [[nodiscard]] DeviceInfo device() const override {
    return {.backend = {"mlu", std::to_string(index_)},
            .model = "Pretend",
            .default_baseline = "steady",
            .siblings = 3};
  }
  [[nodiscard]] MemoryTraits memory_traits() const override { return {kCacheBytes, 4096, true}; }

  [[nodiscard]] std::optional<double> arithmetic_us() const override { return {}; }

  void copy(std::byte* to, const std::byte* from, std::size_t bytes) override {
    CpuBackend::copy(to, from, bytes);
    clock_us += 5;
    if (bytes >= kCacheBytes) code_is_cached = false;
  }

  Timer make_timer(const Batch& batch, bool /*capture*/) override {
    return [batch] {
      batch.prepare();
      clock_us = 0;
      batch.work();
      const double elapsed = clock_us;
      batch.finish();
      return elapsed;
    };
  }

 private:
  int index_;
};

// PLANTED_COSTS names a file of times. Each process takes the first; the last one stays.
double take_cost() {
  const char* path = std::getenv("PLANTED_COSTS");
  std::ifstream file(path == nullptr ? "" : path);
  const std::vector<double> costs(std::istream_iterator<double>{file}, {});
  std::ofstream rest(path == nullptr ? "" : path);
  std::copy(costs.begin() + (costs.size() > 1 ? 1 : 0), costs.end(),
            std::ostream_iterator<double>(rest, " "));
  return costs.at(0);
}

const bool planted = [] {
  registered<BackendProvider>().push_back(
      {"mlu", false, [](int device) { return std::make_unique<PretendBackend>(device); }});
  plant("steady", "mlu", [](const AxisView& view, const Buffers& buffers, int) {
    run_on_host(Fault::none, view, buffers);
    clock_us += 10;
  });
  plant("bulky", "mlu", [](const AxisView& view, const Buffers& buffers, int) {
    run_on_host(Fault::none, view, buffers);
    clock_us += std::exchange(code_is_cached, true) ? 10 : 500;
  });
  plant("costed", "mlu", [](const AxisView& view, const Buffers& buffers, int) {
    static const double cost = take_cost();
    run_on_host(Fault::none, view, buffers);
    clock_us += cost;
  });
  plant("crash", "mlu", [](const AxisView& view, const Buffers& buffers, int) {
    if (view.dim == kFatalWidth) std::abort();
    run_on_host(Fault::none, view, buffers);
  });
  return true;
}();

}  // namespace
}  // namespace opbench::planted
