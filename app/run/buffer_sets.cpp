#include "app/run/buffer_sets.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "app/verify/mismatches.hpp"
#include "app/verify/verify.hpp"
#include "kernels/arithmetic.hpp"

namespace opbench {
namespace {

constexpr std::size_t kGuardBytes = 4096;
// Also a NaN in every float type, so a read past an input's end shows in the result.
constexpr std::uint16_t kInputGuard = 0xffc3;
constexpr std::size_t kCompareBytes = std::size_t{4} << 20;
constexpr std::size_t kAllWorkspaceBytes = std::size_t{512} << 20;  // unless one is larger

// From a workspace's start to the end of its guard, for code that was given these bytes of it.
std::size_t guarded(std::size_t bytes) { return round_up(bytes, kGuardBytes) + kGuardBytes; }

std::optional<std::size_t> overwriter_of(const Case& test, std::size_t input) {
  const std::vector<TensorInfo>& tensors = test.op->tensors;
  const auto found = std::ranges::find(tensors, tensors[input].name, &TensorInfo::overwrites);
  if (found == tensors.end() || test.leaves_out(*found)) return std::nullopt;
  return found - tensors.begin();
}

bool has_own_buffer(const Case& test, const TensorInfo& tensor) {
  return !test.leaves_out(tensor) && tensor.overwrites.empty();
}

std::size_t lead_bytes(const Case& test, std::size_t tensor, const TensorType& type) {
  for (const std::size_t sharer : {tensor, overwriter_of(test, tensor).value_or(tensor)}) {
    const auto shift = test.misalign.find(test.op->tensors[sharer].name);
    if (shift != test.misalign.end()) return shift->second * size_of(type.dtype);
  }
  return 0;
}

}  // namespace

BufferSets::BufferSets(Backend& backend, const Case& test, const std::vector<TensorType>& types,
                       std::size_t workspace_bytes, int count)
    : backend_(&backend),
      count_(count),
      tensor_count_(types.size()),
      workspace_stride_(kGuardBytes + guarded(workspace_bytes)),
      workspace_count_(static_cast<int>(
          std::clamp<std::size_t>(kAllWorkspaceBytes / workspace_stride_, 1, count))) {
  for (std::size_t i = 0; i < types.size(); ++i) {
    const TensorInfo& info = test.op->tensors[i];
    if (!has_own_buffer(test, info)) continue;
    add_region(info.role == Role::output ? Region{info.name, {}, i}
                                         : Region{info.name, i, overwriter_of(test, i)},
               lead_bytes(test, i, types[i]), types[i].bytes());
  }
}

void BufferSets::add_region(Region region, std::size_t lead, std::size_t bytes) {
  region.begin = stride_;
  region.data = stride_ + kGuardBytes + lead;
  region.bytes = bytes;
  region.end = stride_ = round_up(region.data + bytes, kGuardBytes) + kGuardBytes;
  region.spare = spare_bytes_;
  spare_bytes_ += kGuardBytes + (region.is_overwritten() ? region.end - region.begin : 0);
  regions_.push_back(std::move(region));
}

std::byte* BufferSets::original(const Region& region) const {
  return region.is_overwritten() ? address(count_, region.spare + kGuardBytes)
                                 : address(0, region.begin);
}

std::byte* BufferSets::address(int set, std::size_t offset) const {
  return memory_ + set * stride_ + offset;
}

std::byte* BufferSets::workspace(int set) const {
  return address(count_, spare_bytes_ + set % workspace_count_ * workspace_stride_ + kGuardBytes);
}

void BufferSets::use_memory(std::byte* memory) {
  memory_ = memory;
  pointers_.assign(count_ * tensor_count_, nullptr);
  for (int set = 0; set < count_; ++set) {
    for (const Region& region : regions_) {
      for (const auto tensor : {region.input, region.output}) {
        if (tensor) pointers_[set * tensor_count_ + *tensor] = address(set, region.data);
      }
    }
  }
}

Buffers BufferSets::buffers(int set) const {
  return {std::span(pointers_).subspan(set * tensor_count_, tensor_count_), workspace(set),
          backend_->stream()};
}

void BufferSets::load_inputs(std::span<const HostTensor> tensors) {
  for (const Region& region : regions_) {
    if (!region.input) continue;
    const std::size_t bytes = region.end - region.begin;
    backend_->fill({original(region), bytes}, kInputGuard);
    backend_->transfer(original(region) + (region.data - region.begin),
                       tensors[*region.input].data(), region.bytes);
    for (int set = 1; set < count_ && !region.is_overwritten(); ++set) {
      backend_->copy(address(set, region.begin), original(region), bytes);
    }
  }
}

void BufferSets::load_decoy() {
  constexpr std::uint16_t kSmallPositive = 0x3c5a;
  for (const Region& region : regions_) {
    if (region.input) backend_->fill({original(region), region.end - region.begin}, kSmallPositive);
  }
}

std::byte* BufferSets::last_block(int set, const Region& region) const {
  return address(set, (region.data + region.bytes - 1) / kBlockAlignment * kBlockAlignment);
}

std::byte* BufferSets::glimpse_of(const Region& region) const {
  return address(count_, region.spare);
}

void BufferSets::glimpse(int set) {
  for (const Region& region : regions_) {
    if (region.output) backend_->copy(glimpse_of(region), last_block(set, region), kBlockAlignment);
  }
}

std::string BufferSets::late_output(int set) {
  for (const Region& region : regions_) {
    if (!region.output) continue;
    std::array<std::byte, kBlockAlignment> then{};
    std::array<std::byte, kBlockAlignment> now{};
    backend_->transfer(then.data(), glimpse_of(region), then.size());
    backend_->transfer(now.data(), last_block(set, region), now.size());
    if (then != now) return region.name;
  }
  return {};
}

void BufferSets::reset(int sets) {
  backend_->fill({workspace(0) - kGuardBytes, std::min(sets, workspace_count_) * workspace_stride_},
                 kPoison);
  for (const Region& region : regions_) {
    const std::size_t bytes = region.end - region.begin;
    if (!region.input) backend_->fill({address(0, region.begin), bytes, sets, stride_}, kPoison);
    for (int set = 0; set < sets && region.is_overwritten(); ++set) {
      backend_->copy(address(set, region.begin), original(region), bytes);
    }
  }
}

void BufferSets::reset_spot(int set, std::size_t number) {
  for (const Region& region : regions_) {
    if (!region.output || region.bytes == 0) continue;
    const std::size_t spot =
        (region.data + number % region.bytes) / kBlockAlignment * kBlockAlignment;
    if (region.input) {
      backend_->copy(address(set, spot), original(region) + (spot - region.begin), kBlockAlignment);
    } else {
      backend_->fill({address(set, spot), kBlockAlignment}, kPoison);
    }
  }
}

std::vector<std::uint64_t> BufferSets::fingerprints(int sets, std::size_t workspace_bytes) {
  // Scratch may differ from run to run; its guards may not.
  const int workspaces = std::min(sets, workspace_count_);
  const std::size_t scratch = workspace_bytes / kBlockAlignment * kBlockAlignment;
  const auto before = backend_->fingerprints(
      {workspace(0) - kGuardBytes, kGuardBytes, workspaces, workspace_stride_});
  const auto after = backend_->fingerprints(
      {workspace(0) + scratch, guarded(workspace_bytes) - scratch, workspaces, workspace_stride_});
  std::vector<std::uint64_t> all = backend_->fingerprints({memory_, stride_, sets, stride_});
  for (int set = 0; set < sets; ++set)
    all[set] += before[set % workspaces] + after[set % workspaces];
  return all;
}

// `begin` is an even address, where the pattern starts.
std::string BufferSets::guard_damage(const std::string& name, std::uint16_t pattern,
                                     const std::byte* begin, const std::byte* data,
                                     std::size_t bytes, const std::byte* end) {
  const auto changed_bytes = [&](const std::byte* from, const std::byte* to) {
    std::vector<std::byte> guard(to - from);
    backend_->transfer(guard.data(), from, guard.size());
    std::size_t changed = 0;
    for (std::size_t i = 0; i < guard.size(); ++i) {
      changed +=
          guard[i] == static_cast<std::byte>(pattern >> ((from - begin + i) % 2 * 8)) ? 0 : 1;
    }
    return changed;
  };
  if (const std::size_t changed = changed_bytes(begin, data)) {
    return fmt::format("wrote before the start of {}: {} bytes changed", name, changed);
  }
  if (const std::size_t changed = changed_bytes(data + bytes, end)) {
    return fmt::format("wrote past the end of {}: {} bytes changed", name, changed);
  }
  return {};
}

std::string BufferSets::input_damage(int set, const Region& region, const HostTensor& tensor) {
  std::vector<std::byte> chunk(std::min(kCompareBytes, region.bytes));
  for (std::size_t first = 0; first < region.bytes; first += chunk.size()) {
    chunk.resize(std::min(chunk.size(), region.bytes - first));
    backend_->transfer(chunk.data(), address(set, region.data + first), chunk.size());
    if (std::memcmp(chunk.data(), tensor.data() + first, chunk.size()) == 0) continue;
    const std::byte* changed =
        std::mismatch(chunk.begin(), chunk.end(), tensor.data() + first).second;
    return fmt::format(
        "changed the input {0}, first at {0}{1}", region.name,
        index_text(tensor.type.shape, (changed - tensor.data()) / size_of(tensor.type.dtype)));
  }
  return {};
}

std::string BufferSets::damage(int set, std::span<const HostTensor> tensors,
                               std::size_t workspace_bytes) {
  for (const Region& region : regions_) {
    std::string found =
        guard_damage(region.name, region.input ? kInputGuard : kPoison, address(set, region.begin),
                     address(set, region.data), region.bytes, address(set, region.end));
    if (found.empty() && region.input && !region.output)
      found = input_damage(set, region, tensors[*region.input]);
    if (!found.empty()) return found;
  }
  return guard_damage("the workspace", kPoison, workspace(set) - kGuardBytes, workspace(set),
                      workspace_bytes, workspace(set) + guarded(workspace_bytes));
}

void BufferSets::read_outputs(int set, std::span<const HostTensor> tensors) {
  for (const Region& region : regions_) {
    if (!region.output) continue;
    backend_->transfer(tensors[*region.output].data(), address(set, region.data), region.bytes);
  }
}

void run_on_exact_buffers(Backend& backend, const Case& test, std::span<const HostTensor> tensors,
                          std::size_t workspace_bytes,
                          const std::function<void(const Buffers&)>& launch) {
  std::vector<Memory> owned;
  std::vector<void*> pointers(tensors.size());
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (!has_own_buffer(test, test.op->tensors[i])) continue;
    const std::size_t lead = lead_bytes(test, i, tensors[i].type);
    std::byte* data =
        owned.emplace_back(backend.allocate(lead + tensors[i].type.bytes())).get() + lead;
    backend.transfer(data, tensors[i].data(), tensors[i].type.bytes());
    pointers[i] = pointers[overwriter_of(test, i).value_or(i)] = data;
  }
  const Memory workspace = backend.allocate(workspace_bytes);
  launch({pointers, workspace.get(), backend.stream()});
  backend.synchronize();
}

}  // namespace opbench
