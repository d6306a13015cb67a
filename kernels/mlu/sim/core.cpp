#include "kernels/mlu/sim/core.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/mlu/sim/job.hpp"

namespace opbench_sim {
namespace {

using std::int64_t;
using std::uintptr_t;

thread_local Core* running_core = nullptr;

uintptr_t address(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

const char* name_of(Space space) {
  return std::array{"GDRAM", "NRAM", "SRAM"}.at(static_cast<int>(space));
}

Pipelines pipeline_of(const Copy& copy) {
  return copy.to_space == Space::gdram || copy.from_space == Space::gdram ? kIo : kMove;
}

template <class Visit>
void for_each_segment(const Copy& copy, Visit visit) {
  for (int64_t i = 0; i < copy.segments; ++i)
    visit(static_cast<char*>(copy.to) + i * copy.to_stride,
          static_cast<const char*>(copy.from) + i * copy.from_stride);
}

void perform(const Copy& copy) {
  for_each_segment(copy, [&](char* to, const char* from) { std::memmove(to, from, copy.bytes); });
}

void add_range(std::map<uintptr_t, uintptr_t>& ranges, uintptr_t start, uintptr_t end) {
  auto next = ranges.upper_bound(start);
  auto own = next != ranges.begin() && std::prev(next)->second >= start
                 ? std::prev(next)
                 : ranges.emplace_hint(next, start, end);
  for (; next != ranges.end() && next->first <= end; next = ranges.erase(next))
    end = std::max(end, next->second);
  own->second = std::max(own->second, end);
}

}  // namespace

void poison(void* memory, std::size_t bytes) { std::memset(memory, 0xff, bytes); }

uintptr_t Core::Extent::lowest() const {
  return start + std::min<int64_t>(0, (segments - 1) * stride);
}
uintptr_t Core::Extent::end() const {
  return start + std::max<int64_t>(0, (segments - 1) * stride) + bytes;
}

bool Core::Extent::overlaps(const Extent& other) const {
  if (lowest() >= other.end() || other.lowest() >= end()) return false;
  if (segments == 1) return other.segments == 1 || other.overlaps(*this);
  for (int64_t i = 0; i < segments; ++i) {
    if (other.overlaps({start + i * stride, bytes})) return true;
  }
  return false;
}

Core::Extent Core::target(const Copy& copy) {
  return {address(copy.to), copy.bytes, copy.to_stride, copy.segments};
}
Core::Extent Core::source(const Copy& copy) {
  return {address(copy.from), copy.bytes, copy.from_stride, copy.segments};
}

Core::Core(const Position& position, Job* job, const std::vector<const Array*>& at_file_scope)
    : position_(position), job_(job), stack_top_(address(this)) {
  for (const Array* array : at_file_scope) declare(*array);
  running_core = this;
}

Core::~Core() { running_core = nullptr; }

Core* Core::running() { return running_core; }

Core& Core::current() {
  if (running_core == nullptr) throw Fault("device code was called without a launch");
  return *running_core;
}

void Core::declare(const Array& array) {
  if (array.space == Space::sram && job_ == nullptr) return;  // using it is the fault
  arrays_.push_back({&array, address(array.locate())});
  std::size_t bytes = 0;
  for (const Known& known : arrays_)
    bytes += known.array->space == array.space ? known.array->bytes : 0;
  const std::size_t most = array.space == Space::nram ? kNramBytes - kStackBytes : kSramBytes;
  if (bytes > most)
    throw Fault(fmt::format(
        "{} overflows: with {}, its arrays take {} bytes of the {} that an MLU590 has for them",
        name_of(array.space), array.name, bytes, most));
  if (array.space == Space::sram) return job_->share(array);
  poison(array.locate(), array.bytes);
}

void Core::forget(const Array& array) {
  std::erase_if(arrays_, [&](const Known& known) { return known.array == &array; });
}

void Core::check_place(const char* who, const Extent& extent, Space space) const {
  if (space == Space::nram && position_.core == kMemoryCore)
    throw MemoryCoreHasNoNram(fmt::format("{} uses NRAM on the memory core, which has none", who));
  for (const auto& [array, start] : arrays_) {
    if (extent.start < start || extent.start >= start + array->bytes) continue;
    if (array->space != space)
      throw Fault(fmt::format("{} wants {}, but {} is in {}", who, name_of(space), array->name,
                              name_of(array->space)));
    if (extent.lowest() >= start && extent.end() <= start + array->bytes) return;
    throw Fault(fmt::format("{} overflows {}: it reaches from byte {} to {} of {}", who,
                            array->name, static_cast<int64_t>(extent.lowest() - start),
                            extent.end() - start, array->bytes));
  }
  // A kernel's own variables are in NRAM.
  const bool is_local =
      extent.lowest() >= address(__builtin_frame_address(0)) && extent.end() <= stack_top_;
  if (space == Space::nram && is_local) return;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* lowest = reinterpret_cast<const void*>(extent.lowest());
  if (space == Space::gdram && is_device_memory(lowest, extent.end() - extent.lowest())) return;
  if (space == Space::sram && job_ == nullptr)
    throw Fault(fmt::format("{} uses SRAM, which Block tasks do not have", who));
  throw Fault(fmt::format("{} is given an address outside all {} {}", who, name_of(space),
                          space == Space::gdram ? "allocations" : "arrays"));
}

void Core::check_ready(const char* who, const Extent& extent, bool writes,
                       int but_pipelines) const {
  for (const Copy& copy : pending_) {
    if ((pipeline_of(copy) & but_pipelines) != 0) continue;
    const bool is_target = extent.overlaps(target(copy));
    if (is_target || (writes && extent.overlaps(source(copy))))
      throw Fault(fmt::format("a sync is missing: {} {} what a __memcpy_async may still be {}", who,
                              writes ? "writes" : "reads", is_target ? "writing" : "reading"));
  }
}

void Core::check_computed(const Copy& what) const {
  const auto touches = [](const Ranges& ranges, const Extent& extent) {
    return std::ranges::any_of(ranges, [&](const auto& range) {
      return extent.overlaps({range.first, static_cast<int64_t>(range.second - range.first)});
    });
  };
  if (touches(being_written_, source(what)) || touches(being_written_, target(what)) ||
      touches(being_read_, target(what)))
    throw Fault(
        "a sync is missing: __memcpy_async uses what a vector intrinsic may still be working on");
}

void Core::use(const char* intrinsic, const void* operand, int64_t count, std::size_t size,
               bool writes) {
  require(count >= 0, intrinsic, "the count must not be negative");
  if (count == 0) return;
  const Extent extent{address(operand), count * static_cast<int64_t>(size)};
  check_place(intrinsic, extent, Space::nram);
  check_ready(intrinsic, extent, writes, 0);
  add_range(writes ? being_written_ : being_read_, extent.start, extent.end());
  work_ += extent.bytes;
}

void Core::copy(const Copy& what, bool in_background) {
  const char* who = in_background ? "__memcpy_async" : "__memcpy";
  require(what.bytes >= 0 && what.segments >= 1, who,
          "the size and the number of segments must not be negative");
  if (what.bytes == 0) return;
  check_place(who, target(what), what.to_space);
  check_place(who, source(what), what.from_space);
  // Copies in one pipeline keep their order.
  const Pipelines own = pipeline_of(what);
  check_ready(who, target(what), true, own);
  check_ready(who, source(what), false, own);
  const int64_t bytes = what.bytes * what.segments;
  work_ += bytes;
  for (const Space space : {what.to_space, what.from_space})
    offchip_bytes_ += space == Space::gdram ? bytes : 0;

  const bool follows = std::ranges::any_of(pending_, [&](const Copy& earlier) {
    return target(what).overlaps(source(earlier)) || target(what).overlaps(target(earlier)) ||
           source(what).overlaps(target(earlier));
  });
  if (!in_background) {
    if (follows) wait_for(own);
    return perform(what);
  }
  check_computed(what);
  // So that a scalar read, which no check sees, finds no old values.
  if (!follows && what.to_space != Space::gdram && !target(what).overlaps(source(what)))
    for_each_segment(what, [&](char* to, const char*) { poison(to, what.bytes); });
  pending_.push_back(what);
}

void Core::wait_for(Pipelines pipelines) {
  std::erase_if(pending_, [&](const Copy& copy) {
    const bool is_due = (pipeline_of(copy) & pipelines) != 0;
    if (is_due) perform(copy);
    return is_due;
  });
  if ((pipelines & kCompute) == 0) return;
  being_written_.clear();
  being_read_.clear();
}

const Position& position() { return Core::current().position(); }
void copy(const Copy& what, bool in_background) { Core::current().copy(what, in_background); }
void wait_for(Pipelines pipelines) { Core::current().wait_for(pipelines); }

void use(const char* intrinsic, const void* operand, int64_t count, size_t size, bool writes) {
  Core::current().use(intrinsic, operand, count, size, writes);
}

void require(bool condition, const char* intrinsic, const char* rule) {
  if (!condition) throw Fault(fmt::format("in {}, {}", intrinsic, rule));
}

void arrive(Barrier barrier) {
  Core& core = Core::current();
  core.wait_for(kAllPipelines);
  if (core.job() != nullptr) core.job()->arrive(core.position(), barrier);
}

}  // namespace opbench_sim
