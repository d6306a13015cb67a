#pragma once

// The two things in BANG C that a host compiler cannot take as they are.

#include <bang.h>

// The arguments are names and types, and cncc places only plain arrays in NRAM.
// NOLINTBEGIN(bugprone-macro-parentheses,modernize-avoid-c-arrays)
#ifdef OPBENCH_MLU_ON_HOST
#define OPBENCH_NRAM_ARRAY(type, name, count)                                          \
  alignas(64) thread_local type name[count];                                           \
  const opbench_sim::Array known_##name(static_cast<void*>(&__dso_handle),             \
                                        opbench_sim::Space::nram, #name, sizeof(name), \
                                        []() -> void* { return name; })
#define OPBENCH_LAUNCH(kernel, tasks, type, queue, ...)                                           \
  opbench_sim::launch(static_cast<void*>(&__dso_handle), cnrtDim3_t{unsigned(tasks), 1, 1}, type, \
                      queue, [&] { kernel(__VA_ARGS__); })
#else
#define OPBENCH_NRAM_ARRAY(type, name, count) __nram__ type name[count]
#define OPBENCH_LAUNCH(kernel, tasks, type, queue, ...) \
  do {                                                  \
    const cnrtDim3_t grid = {unsigned(tasks), 1, 1};    \
    kernel<<<grid, type, queue>>>(__VA_ARGS__);         \
  } while (false)
#endif
// NOLINTEND(bugprone-macro-parentheses,modernize-avoid-c-arrays)
