#pragma once

// One simulated core: its arrays, and the copies and vector work that it has not waited for.

#include <bang_core.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace opbench_sim {

inline constexpr int kClusters = 8;
inline constexpr int kCoresInCluster = 4;
inline constexpr int kCores = kClusters * kCoresInCluster;
inline constexpr std::size_t kNramBytes = 512 << 10;
inline constexpr std::size_t kSramBytes = 2048 << 10;
inline constexpr std::size_t kStackBytes = 128 << 10;  // of NRAM, which the vendor leaves to cncc

// Something that a kernel may not do.
struct Fault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct MemoryCoreHasNoNram : Fault {
  using Fault::Fault;
};

// Fills with a pattern that is NaN in every float type.
void poison(void* memory, std::size_t bytes);

// Whether cnrtMalloc gave all of it.
bool is_device_memory(const void* start, std::size_t bytes);

class Job;

// It is the running core of its thread for as long as it lives.
class Core {
 public:
  Core(const Position& position, Job* job, const std::vector<const Array*>& at_file_scope);
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;
  ~Core();

  static Core* running();
  // Throws outside a kernel.
  static Core& current();

  [[nodiscard]] const Position& position() const { return position_; }
  [[nodiscard]] Job* job() const { return job_; }  // null under Block
  [[nodiscard]] std::int64_t offchip_bytes() const { return offchip_bytes_; }
  [[nodiscard]] std::int64_t work() const { return work_; }

  void declare(const Array& array);
  void forget(const Array& array);
  void use(const char* intrinsic, const void* operand, std::int64_t count, std::size_t size,
           bool writes);
  void copy(const Copy& what, bool in_background);
  void wait_for(Pipelines pipelines);

 private:
  // One side of a copy, or an operand.
  struct Extent {
    std::uintptr_t start;
    std::int64_t bytes;
    std::int64_t stride = 0;
    std::int64_t segments = 1;

    [[nodiscard]] std::uintptr_t lowest() const;
    [[nodiscard]] std::uintptr_t end() const;
    [[nodiscard]] bool overlaps(const Extent& other) const;
  };

  struct Known {
    const Array* array;
    std::uintptr_t start;
  };

  // Ranges of addresses, from the start of each to its end.
  using Ranges = std::map<std::uintptr_t, std::uintptr_t>;

  static Extent target(const Copy& copy);
  static Extent source(const Copy& copy);
  void check_place(const char* who, const Extent& extent, Space space) const;
  void check_ready(const char* who, const Extent& extent, bool writes, int but_pipelines) const;
  void check_computed(const Copy& what) const;

  Position position_;
  Job* job_;
  std::uintptr_t stack_top_;
  std::vector<Known> arrays_;
  std::vector<Copy> pending_;
  Ranges being_written_;  // by vector work
  Ranges being_read_;
  std::int64_t offchip_bytes_ = 0;
  std::int64_t work_ = 0;
};

}  // namespace opbench_sim
