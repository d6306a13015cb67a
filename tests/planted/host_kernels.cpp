#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <stdexcept>

#include "tests/planted/sequential_softmax.hpp"

namespace opbench::planted {
namespace {

void run(Fault fault, const AxisView& view, const Buffers& buffers) {
  const Call call = call_for(fault, view, buffers);
  for (std::int64_t slice = 0; slice < view.slices(); ++slice) softmax_slice(call, slice);
}

template <class Misdeed>
void plant_at_fatal_width(const char* name, Misdeed misdeed) {
  plant(name, "cpu", [misdeed](const AxisView& view, const Buffers& buffers, int) {
    if (view.dim == kFatalWidth) misdeed();
    run(Fault::none, view, buffers);
  });
}

const bool planted = [] {
  for (const auto& entry : kFaults) {
    plant(entry.first, "cpu",
          [fault = entry.second](const AxisView& view, const Buffers& buffers, int) {
            run(fault, view, buffers);
          });
  }
  plant("first-call-only", "cpu", [](const AxisView& view, const Buffers& buffers, int calls) {
    if (calls == 0) run(Fault::none, view, buffers);
  });
  plant("rarely-wrong", "cpu", [](const AxisView& view, const Buffers& buffers, int calls) {
    run(calls % 100 == 99 ? Fault::one_element : Fault::none, view, buffers);
  });
  plant_at_fatal_width("crash", [] { std::raise(SIGSEGV); });
  plant_at_fatal_width("hang", [] { pause(); });
  plant_at_fatal_width("refuse", [] { throw std::runtime_error("width not supported"); });
  plant_at_fatal_width("chatty", [] { std::puts("debugging"); });
  return true;
}();

}  // namespace
}  // namespace opbench::planted
