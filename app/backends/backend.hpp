#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "app/result/result.hpp"
#include "app/spec/case.hpp"
#include "reference/tensor.hpp"

namespace opbench {

struct DeviceInfo {
  BackendName backend;
  std::string model;
  std::string driver;
  std::map<std::string, std::string> libraries;  // name to version
  std::string default_baseline;                  // several are joined by commas
  int siblings = 1;                              // devices of this kind, itself included
  bool is_simulated = false;                     // so nothing on it is timed
  std::string architecture;                      // as its compiler names it
};

struct MemoryTraits {
  std::size_t cache_bytes = 0;
  std::size_t largest_floor_copy = 0;  // past this, a copy's time is in proportion to its size
  bool is_host_memory = false;
};

// `count` blocks, `stride` bytes apart. Addresses and sizes are multiples of kBlockAlignment.
struct Blocks {
  std::byte* start = nullptr;
  std::size_t bytes = 0;
  int count = 1;
  std::size_t stride = 0;
};
inline constexpr std::size_t kBlockAlignment = 16;

// Three functions that queue device work. Only the second's work is timed.
struct Batch {
  std::function<void()> prepare;
  std::function<void()> work;
  std::function<void()> finish = [] {};
};

// Runs its batch, waits for it and returns microseconds.
using Timer = std::function<double()>;

struct NotCapturable : std::runtime_error {
  NotCapturable() : std::runtime_error("the kernel cannot be captured in a graph") {}
};

// One device and one in-order stream on it. Failures throw.
class Backend {
 public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual DeviceInfo device() const = 0;
  [[nodiscard]] virtual MemoryTraits memory_traits() const = 0;
  [[nodiscard]] virtual std::size_t free_bytes() const = 0;
  // The most that the device could do in products of matrices, at the dtype's accuracy.
  [[nodiscard]] virtual double matrix_flops_per_us(Dtype dtype) const = 0;
  // What is distorting times just now, if anything is.
  [[nodiscard]] virtual std::string disturbance() const = 0;
  // The time of some fixed arithmetic, where unseen neighbours may share the cores.
  [[nodiscard]] virtual std::optional<double> arithmetic_us() const { return {}; }

  virtual Memory allocate(std::size_t bytes) = 0;
  [[nodiscard]] virtual void* stream() const = 0;
  // Waits for all work on the device, on any stream.
  virtual void synchronize() = 0;

  // These two only queue their work. The copy is also the floor, so it must be a fast one.
  virtual void fill(const Blocks& blocks, std::uint16_t pattern) = 0;
  virtual void copy(std::byte* to, const std::byte* from, std::size_t bytes) = 0;

  // Between host and device, in either direction.
  virtual void transfer(std::byte* to, const std::byte* from, std::size_t bytes) = 0;
  // For each block, the sum of mix(word, index) over its 64-bit words.
  virtual std::vector<std::uint64_t> fingerprints(const Blocks& blocks) = 0;

  // Undoes any setting by which a kernel keeps data cached after its call, and says what it was.
  virtual std::string release_pinned_cache() { return {}; }

  // A simulator's, since the last call.
  virtual std::optional<SimulatedCounts> take_simulated_counts() { return {}; }

  // `capture` allows a batch to be recorded once and replayed; make_timer may then throw
  // NotCapturable, and the code in the batch may be left in any state.
  [[nodiscard]] virtual std::string clock_name(bool capture) const = 0;
  virtual Timer make_timer(const Batch& batch, bool capture) = 0;
};

// The device is absent. One that is present but broken throws something else, which "auto" does
// not pass over: a run meant for a GPU must not quietly pass on the CPU.
struct NoDevice : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct BackendProvider {
  std::string kind;
  bool accelerator = false;
  std::function<std::unique_ptr<Backend>(int device)> open;
};

// "auto" is the first accelerator present, else the CPU.
std::unique_ptr<Backend> open_backend(const BackendName& name);

}  // namespace opbench
