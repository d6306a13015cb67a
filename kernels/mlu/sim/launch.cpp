// Runs a launch's tasks: one after another under Block, and a job after another under Union.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "kernels/mlu/sim/core.hpp"
#include "kernels/mlu/sim/device.hpp"
#include "kernels/mlu/sim/job.hpp"

namespace opbench_sim {
namespace {

std::vector<const Array*>& at_file_scope() {
  static std::vector<const Array*> arrays;
  return arrays;
}

std::int64_t offchip_bytes = 0;
std::array<std::int64_t, kCores> work_of_cores{};

Position position_of(int task, cnrtDim3_t grid, int clusters) {
  const int x = static_cast<int>(grid.x);
  const int y = static_cast<int>(grid.y);
  const int z = static_cast<int>(grid.z);
  return {task,
          x * y * z,
          {task % x, task / x % y, task / x / y},
          {x, y, z},
          task % kCoresInCluster,
          clusters == 0 ? 0 : task / kCoresInCluster % clusters,
          clusters};
}

void run_tasks(const void* module, cnrtDim3_t grid, int job_size,
               const std::function<void()>& kernel) {
  const double tasks = 1.0 * grid.x * grid.y * grid.z;
  if (tasks == 0 || tasks > 1 << 30) throw Fault(fmt::format("a launch has {} tasks", tasks));
  if (job_size < 1 || job_size > kCores)
    throw Fault(fmt::format("a job needs {} cores, and the device has {}", job_size, kCores));
  if (grid.x % job_size != 0)
    throw Fault(fmt::format("under this function type dim.x must be a multiple of {}, and it is {}",
                            job_size, grid.x));
  std::vector<const Array*> arrays = at_file_scope();
  std::erase_if(arrays, [&](const Array* array) { return array->module != module; });

  const auto run_core = [&](const Position& position, Job* job) {
    Core core(position, job, arrays);
    kernel();
    core.wait_for(kAllPipelines);
    offchip_bytes += core.offchip_bytes();
    if (position.core != kMemoryCore) work_of_cores[position.task % kCores] += core.work();
  };
  const int clusters = job_size / kCoresInCluster;
  for (int first = 0; first < tasks; first += job_size) {
    if (clusters == 0) {
      run_core(position_of(first, grid, 0), nullptr);
      continue;
    }
    std::vector<Position> cores;
    for (int task = first; task < first + job_size; ++task)
      cores.push_back(position_of(task, grid, clusters));
    for (int cluster = 0; cluster < clusters; ++cluster) {
      cores.push_back(position_of(first + cluster * kCoresInCluster, grid, clusters));
      cores.back().core = kMemoryCore;
    }
    Job job;
    job.run(cores, [&](const Position& position) { run_core(position, &job); });
  }
}

}  // namespace

Array::Array(const void* of_module, Space in, const char* called, size_t size, void* (*finder)())
    : module(of_module), space(in), name(called), bytes(size), locate(finder) {
  if (Core::running() == nullptr) {
    at_file_scope().push_back(this);
  } else {
    Core::running()->declare(*this);
  }
}

Array::~Array() {
  if (Core::running() == nullptr) {
    std::erase(at_file_scope(), this);
  } else {
    Core::running()->forget(*this);
  }
}

void launch(const void* module, cnrtDim3_t grid, cnrtFunctionType_t type, cnrtQueue_t /*queue*/,
            const std::function<void()>& kernel) try {
  run_tasks(module, grid, type, kernel);
} catch (const Fault& fault) {
  record_fault(fault.what());
}

Counts take_counts() {
  const auto work = std::exchange(work_of_cores, {});
  const auto total = static_cast<double>(std::reduce(work.begin(), work.end()));
  return {std::exchange(offchip_bytes, 0),
          total == 0 ? 1 : kCores * static_cast<double>(std::ranges::max(work)) / total};
}

}  // namespace opbench_sim
