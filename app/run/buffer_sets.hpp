#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "app/backends/backend.hpp"
#include "app/spec/case.hpp"
#include "kernels/implementation.hpp"

namespace opbench {

// Identical sets of a case's tensors and workspace on the device, each between guard bands. An
// output that overwrites an input has that input's buffer. Sets share a large workspace.
class BufferSets {
 public:
  BufferSets(Backend& backend, const Case& test, const std::vector<TensorType>& types,
             std::size_t workspace_bytes, int count);

  [[nodiscard]] int count() const { return count_; }
  [[nodiscard]] std::size_t memory_bytes() const {
    return count_ * stride_ + spare_bytes_ + workspace_count_ * workspace_stride_;
  }
  void use_memory(std::byte* memory);

  // Puts the inputs and their guards in every set.
  void load_inputs(std::span<const HostTensor> tensors);
  // Fills the first set's inputs with other, harmless values.
  void load_decoy();
  // Queues the readying of the first `sets` sets for a run: outputs and workspace are poisoned,
  // guards included, and overwritten inputs are restored.
  void reset(int sets);
  // The same for a few bytes of each output, at a place that the number picks.
  void reset_spot(int set, std::size_t number);

  [[nodiscard]] Buffers buffers(int set) const;

  // A fingerprint of each of the first `sets` sets, after a run that was entitled to
  // `workspace_bytes`. Sets that have the same one hold the same inputs, outputs and guards.
  std::vector<std::uint64_t> fingerprints(int sets, std::size_t workspace_bytes);

  // Queues a copy of each output's last bytes. If they differ later, late_output() names the
  // tensor: the call was still at work after it returned, or on another stream.
  void glimpse(int set);
  std::string late_output(int set);

  // What a run changed that it should not have, or nothing.
  std::string damage(int set, std::span<const HostTensor> tensors, std::size_t workspace_bytes);
  void read_outputs(int set, std::span<const HostTensor> tensors);

 private:
  // One buffer with its guards; offsets count from the start of a set.
  struct Region {
    std::string name;
    std::optional<std::size_t> input;
    std::optional<std::size_t> output;
    std::size_t begin;
    std::size_t data;
    std::size_t bytes;
    std::size_t end;
    std::size_t spare;  // after the sets: room for a glimpse, then for an input to restore from

    [[nodiscard]] bool is_overwritten() const { return input && output; }
  };

  void add_region(Region region, std::size_t lead, std::size_t bytes);
  // Where an input is loaded, to be copied from there to the sets.
  [[nodiscard]] std::byte* original(const Region& region) const;
  [[nodiscard]] std::byte* address(int set, std::size_t offset) const;
  [[nodiscard]] std::byte* workspace(int set) const;
  [[nodiscard]] std::byte* last_block(int set, const Region& region) const;
  [[nodiscard]] std::byte* glimpse_of(const Region& region) const;
  std::string guard_damage(const std::string& name, std::uint16_t pattern, const std::byte* begin,
                           const std::byte* data, std::size_t bytes, const std::byte* end);
  std::string input_damage(int set, const Region& region, const HostTensor& tensor);

  Backend* backend_;
  int count_;
  std::size_t tensor_count_;
  std::vector<Region> regions_;
  std::size_t stride_ = 0;
  std::size_t spare_bytes_ = 0;
  std::size_t workspace_stride_;
  int workspace_count_;
  std::byte* memory_ = nullptr;
  std::vector<void*> pointers_;
};

// Runs `launch` on allocations of exactly the tensors' sizes, so that a memory checker sees any
// access out of bounds, which guard bands would hide from it.
void run_on_exact_buffers(Backend& backend, const Case& test, std::span<const HostTensor> tensors,
                          std::size_t workspace_bytes,
                          const std::function<void(const Buffers&)>& launch);

}  // namespace opbench
