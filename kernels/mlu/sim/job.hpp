#pragma once

// The cores of one Union job. Each has a thread, but only one runs at a time, up to its next
// barrier. So a run is repeatable, and a barrier that cannot open is seen at once.

#include <bang_core.h>

#include <condition_variable>
#include <exception>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

namespace opbench_sim {

class Job {
 public:
  // Calls run(position) for each core, and throws the first fault.
  void run(const std::vector<Position>& cores,
           const std::function<void(const Position&)>& run_core);

  // These are for the running core.
  void arrive(const Position& core, Barrier barrier);
  void share(const Array& array);

 private:
  struct Member {
    Position position;
    std::optional<Barrier> waits_at;
    bool has_ended = false;
  };

  // One address holds the running cluster's SRAM array. The other clusters' are set aside.
  struct SharedArray {
    std::size_t bytes;
    std::vector<std::vector<char>> of_clusters;
  };

  void open_barriers();
  void pass_on();
  void wait_for_turn(std::unique_lock<std::mutex>& lock, std::size_t member);
  void show_cluster(int cluster);
  [[nodiscard]] std::string describe_deadlock() const;

  std::mutex mutex_;
  std::condition_variable turn_changed_;
  std::vector<Member> members_;
  std::size_t turn_ = 0;
  std::exception_ptr fault_;
  std::map<void*, SharedArray> shared_;
  int shown_cluster_ = 0;
};

}  // namespace opbench_sim
