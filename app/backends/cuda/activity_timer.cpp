#include "app/backends/cuda/timers.hpp"

#if __has_include(<cupti.h>)
#include <cupti.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <mutex>
#include <optional>

#include "app/system/shared_library.hpp"
#include "kernels/cuda/check.hpp"

namespace opbench::cuda {
namespace {

constexpr std::array kKinds{CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                            CUPTI_ACTIVITY_KIND_MEMSET};

// CUPTI's records of what ran on the device, on any stream.
class Activity {
 public:
  // Null if CUPTI is missing or refuses, as it does under a profiler.
  static Activity* get() {
    static std::optional<Activity> instance;
    static const bool available = [] {
      for (const char* folder : {"", OPBENCH_CUPTI_FOLDER "/"}) {
        try {
          instance.emplace(fmt::format("{}libcupti.so.{}", folder, CUDA_VERSION / 1000));
          return true;
        } catch (const std::runtime_error&) {
          continue;
        }
      }
      return false;
    }();
    return available && instance ? &*instance : nullptr;
  }

  explicit Activity(const std::string& name) : library_(name.c_str()) {
    require(OPBENCH_FIND(library_, cuptiActivityRegisterCallbacks)(give_buffer, take_buffer));
    start();
    stop();
  }

  void start() {
    for (const auto kind : kKinds) require(OPBENCH_FIND(library_, cuptiActivityEnable)(kind));
  }

  // The microseconds since start() in which anything was running. The device must be idle.
  double stop() {
    for (const auto kind : kKinds) require(OPBENCH_FIND(library_, cuptiActivityDisable)(kind));
    require(OPBENCH_FIND(library_, cuptiActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
    const std::scoped_lock lock(mutex_);
    std::ranges::sort(spans_);
    std::uint64_t busy = 0;
    std::uint64_t counted_to = 0;
    for (const auto& [begin, end] : std::exchange(spans_, {})) {
      busy += std::max(end, counted_to) - std::max(begin, counted_to);
      counted_to = std::max(end, counted_to);
    }
    return static_cast<double>(busy) / 1000;
  }

 private:
  static void require(CUptiResult status) {
    if (status != CUPTI_SUCCESS)
      throw std::runtime_error(fmt::format("CUPTI error {}", static_cast<int>(status)));
  }

  static void give_buffer(std::uint8_t** buffer, std::size_t* bytes, std::size_t* most_records) {
    *bytes = std::size_t{1} << 20;
    *buffer = static_cast<std::uint8_t*>(std::calloc(*bytes, 1));
    *most_records = 0;
  }

  static void take_buffer(CUcontext, std::uint32_t, std::uint8_t* buffer, std::size_t,
                          std::size_t used) {
    if (used > 0) get()->read(buffer, used);
    std::free(buffer);
  }

  void read(std::uint8_t* buffer, std::size_t used) {
    const std::scoped_lock lock(mutex_);
    const auto next = OPBENCH_FIND(library_, cuptiActivityGetNextRecord);
    // Later versions of these records only add fields at the end.
    for (CUpti_Activity* record = nullptr; next(buffer, used, &record) == CUPTI_SUCCESS;) {
      if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) add<CUpti_ActivityKernel9>(record);
      if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) add<CUpti_ActivityMemcpy5>(record);
      if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) add<CUpti_ActivityMemset4>(record);
    }
  }

  template <class Record>
  void add(const CUpti_Activity* record) {
    const auto* typed = reinterpret_cast<const Record*>(record);
    spans_.emplace_back(std::uint64_t{typed->start}, std::uint64_t{typed->end});
  }

  SharedLibrary library_;
  std::mutex mutex_;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> spans_;
};

}  // namespace

bool has_activity_records() { return Activity::get() != nullptr; }

Timer activity_timer(const Batch& batch) {
  return [batch] {
    batch.prepare();
    check(cudaDeviceSynchronize(), "before a timed run");
    Activity::get()->start();
    try {
      batch.work();
      check(cudaDeviceSynchronize(), "in a timed run");
    } catch (const std::exception&) {
      Activity::get()->stop();
      throw;
    }
    const double microseconds = Activity::get()->stop();
    batch.finish();
    return microseconds;
  };
}

}  // namespace opbench::cuda

#else

namespace opbench::cuda {

bool has_activity_records() { return false; }
Timer activity_timer(const Batch& /*batch*/) { throw std::logic_error("built without CUPTI"); }

}  // namespace opbench::cuda

#endif
