#include "app/run/scheduler.hpp"

#include <atomic>
#include <future>
#include <mutex>

namespace opbench {

Worker& Scheduler::worker_for(BackendName backend) {
  if (backend.device == "all" || backend.device == "0") backend.device.clear();
  std::shared_ptr<Worker>& worker = workers_[backend.text()];
  if (!worker) {
    worker = std::make_shared<Worker>(backend);
    if (backend.kind == "auto") workers_.try_emplace(worker->device().backend.kind, worker);
  }
  return *worker;
}

void Scheduler::run(std::span<const Case> cases, std::span<const std::size_t> indices,
                    const Listener& done) {
  std::map<std::string, std::vector<std::size_t>> shared_out;
  for (const std::size_t index : indices) {
    const BackendName& backend = cases[index].backend;
    if (backend.device == "all") {
      shared_out[backend.kind].push_back(index);
    } else {
      Worker& worker = worker_for(backend);
      worker.on_progress = on_progress;
      done(index, worker.run(cases[index]));
    }
  }
  for (const auto& [kind, group] : shared_out) run_on_all_devices(cases, group, done);
}

void Scheduler::run_on_all_devices(std::span<const Case> cases,
                                   std::span<const std::size_t> indices, const Listener& done) {
  Worker& first = worker_for(cases[indices.front()].backend);
  first.on_progress = [](double) {};
  const std::string kind = first.device().backend.kind;
  const auto devices =
      static_cast<int>(std::min<std::size_t>(first.device().siblings, indices.size()));
  std::atomic<std::size_t> next = devices;  // each device starts with the case of its own number
  std::mutex reporting;

  const auto drain = [&](Worker& worker, std::size_t position) {
    try {
      for (; position < indices.size(); position = next++) {
        CaseOutcome outcome = worker.run(cases[indices[position]], devices);
        const std::scoped_lock lock(reporting);
        done(indices[position], std::move(outcome));
        // One error tells of a device that will not open; the others take its share.
        if (&worker != &first && !worker.problem().empty()) return;
      }
    } catch (...) {
      next = indices.size();
      throw;
    }
  };
  std::vector<std::future<void>> others;
  for (int device = 1; device < devices; ++device) {
    others.push_back(std::async(std::launch::async, [&, device] {
      Worker worker({kind, std::to_string(device)});
      drain(worker, device);
    }));
  }
  drain(first, 0);
  for (std::future<void>& other : others) other.get();
}

}  // namespace opbench
