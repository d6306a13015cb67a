#include "kernels/mlu/sim/job.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <ranges>
#include <thread>

#include "kernels/mlu/sim/core.hpp"

namespace opbench_sim {
namespace {

bool takes_part(const Position& core, Barrier barrier, const Position& arriver) {
  if (barrier == Barrier::cluster) return core.cluster == arriver.cluster;
  return barrier == Barrier::job || core.core != kMemoryCore;
}

std::string name_of(const Position& core) {
  if (core.core == kMemoryCore) return fmt::format("the memory core of cluster {}", core.cluster);
  return fmt::format("task {}", core.task);
}

const char* name_of(Barrier barrier) {
  return std::array{"__sync_cluster", "__sync_all", "__sync_all_ipu"}.at(static_cast<int>(barrier));
}

}  // namespace

void Job::run(const std::vector<Position>& cores,
              const std::function<void(const Position&)>& run_core) {
  for (const Position& core : cores) members_.push_back({core});
  const auto live = [&](std::size_t index) {
    std::exception_ptr fault;
    std::unique_lock lock(mutex_);
    try {
      wait_for_turn(lock, index);
      lock.unlock();
      run_core(cores[index]);
    } catch (const MemoryCoreHasNoNram&) {
      // Public kernels often let it run into their work, which does no harm unless it is waited
      // for.
      if (std::ranges::any_of(members_,
                              [](const Member& member) { return member.waits_at.has_value(); }))
        fault = std::current_exception();
    } catch (...) {
      fault = std::current_exception();
    }
    if (!lock) lock.lock();
    if (!fault_) fault_ = fault;
    members_[index].has_ended = true;
    members_[index].waits_at.reset();
    pass_on();
  };
  {
    std::vector<std::jthread> threads;
    for (std::size_t index = 0; index < cores.size(); ++index) threads.emplace_back(live, index);
  }
  if (fault_) std::rethrow_exception(fault_);
}

void Job::arrive(const Position& core, Barrier barrier) {
  if (!takes_part(core, barrier, core)) return;
  std::unique_lock lock(mutex_);
  const std::size_t index = turn_;
  members_[index].waits_at = barrier;
  pass_on();
  wait_for_turn(lock, index);
}

void Job::wait_for_turn(std::unique_lock<std::mutex>& lock, std::size_t member) {
  turn_changed_.wait(lock, [&] { return fault_ || turn_ == member; });
  if (fault_) throw Fault("another core failed");
  show_cluster(members_[member].position.cluster);
}

void Job::open_barriers() {
  for (const Member& arriver : members_) {
    if (!arriver.waits_at) continue;
    const Barrier barrier = *arriver.waits_at;
    const auto is_party = [&](const Member& member) {
      return takes_part(member.position, barrier, arriver.position);
    };
    if (std::ranges::any_of(members_, [&](const Member& member) {
          return is_party(member) && member.waits_at != barrier;
        }))
      continue;
    for (Member& member : members_) {
      if (is_party(member)) member.waits_at.reset();
    }
  }
}

// The lowest core that can run goes as far as it can, so what it reads too early is still poison.
void Job::pass_on() {
  if (!fault_) {
    open_barriers();
    turn_ =
        std::ranges::find_if(
            members_, [](const Member& member) { return !member.has_ended && !member.waits_at; }) -
        members_.begin();
    if (turn_ == members_.size() && !std::ranges::all_of(members_, &Member::has_ended))
      fault_ = std::make_exception_ptr(Fault(describe_deadlock()));
  }
  turn_changed_.notify_all();
}

std::string Job::describe_deadlock() const {
  const Member& waiter = *std::ranges::find(members_, false, &Member::has_ended);
  const Barrier barrier = waiter.waits_at.value_or(Barrier::job);
  const Member& absent = *std::ranges::find_if(members_, [&](const Member& member) {
    return takes_part(member.position, barrier, waiter.position) && member.waits_at != barrier;
  });
  return fmt::format(
      "an unmatched barrier: {} waits at {}, but {} {}", name_of(waiter.position), name_of(barrier),
      name_of(absent.position),
      absent.waits_at ? std::string("waits at ") + name_of(*absent.waits_at) : "has ended");
}

void Job::share(const Array& array) {
  if (shared_.contains(array.locate())) return;
  poison(array.locate(), array.bytes);
  const char* start = static_cast<const char*>(array.locate());
  shared_[array.locate()] = {array.bytes,
                             std::vector(members_.front().position.clusters,
                                         std::vector<char>(start, start + array.bytes))};
}

void Job::show_cluster(int cluster) {
  if (cluster == shown_cluster_) return;
  for (auto& [start, array] : shared_) {
    std::memcpy(array.of_clusters[shown_cluster_].data(), start, array.bytes);
    std::memcpy(start, array.of_clusters[cluster].data(), array.bytes);
  }
  shown_cluster_ = cluster;
}

}  // namespace opbench_sim
