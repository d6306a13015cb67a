#pragma once

// What a simulated kernel calls in the simulator. bang.h is built on it.

#include <cnrt.h>

#include <functional>

extern "C" void* __dso_handle;  // NOLINT(bugprone-reserved-identifier): it tells modules apart

namespace opbench_sim {
#pragma GCC visibility push(default)

enum class Space : uint8_t { gdram, nram, sram };
enum Pipelines : uint8_t { kIo = 1, kMove = 2, kCompute = 4, kAllPipelines = 7 };
enum class Barrier : uint8_t { cluster, job, compute_cores };

inline constexpr int kMemoryCore = 0x80;

// Of the running core.
struct Position {
  int task;
  int tasks;
  int task_in[3];  // NOLINT(modernize-avoid-c-arrays)
  int grid[3];     // NOLINT(modernize-avoid-c-arrays)
  int core;
  int cluster;
  int clusters;
};
const Position& position();

// Makes an on-chip array known, for as long as it is in scope. One at file scope is known to every
// launch from its module.
class Array {
 public:
  Array(const void* of_module, Space in, const char* called, size_t size, void* (*finder)());
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;
  ~Array();

  const void* module;
  Space space;
  const char* name;
  size_t bytes;
  void* (*locate)();  // an NRAM array is each thread's own
};

// A fault in the kernel is kept for cnrtQueueSync and cnrtGetLastError.
void launch(const void* module, cnrtDim3_t grid, cnrtFunctionType_t type, cnrtQueue_t queue,
            const std::function<void()>& kernel);

struct Copy {
  void* to;
  const void* from;
  int64_t bytes;
  Space to_space;
  Space from_space;
  int64_t to_stride;
  int64_t from_stride;
  int64_t segments;
};
void copy(const Copy& what, bool in_background);

// These throw unless a vector intrinsic may read or write those elements now.
void use(const char* intrinsic, const void* operand, int64_t count, size_t size, bool writes);
void require(bool condition, const char* intrinsic, const char* rule);

void wait_for(Pipelines pipelines);
void arrive(Barrier barrier);

#pragma GCC visibility pop
}  // namespace opbench_sim
