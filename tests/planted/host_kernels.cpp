#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "tests/planted/sequential_softmax.hpp"

namespace opbench::planted {
namespace {

template <class Misdeed>
void plant_at_fatal_width(const char* name, Misdeed misdeed) {
  plant(name, "cpu", [misdeed](const AxisView& view, const Buffers& buffers, int) {
    if (view.dim == kFatalWidth && std::getenv("PLANTED_CURED") == nullptr) misdeed();
    run_on_host(Fault::none, view, buffers);
  });
}

class Slowed final : public Implementation {
 public:
  explicit Slowed(const Problem& problem) : builtin_(implement("builtin", "cpu", problem)) {}
  [[nodiscard]] std::size_t workspace_bytes() const override { return builtin_->workspace_bytes(); }

  void launch(const Buffers& buffers) override {
    using Clock = std::chrono::steady_clock;
    const auto start = Clock::now();
    builtin_->launch(buffers);
    const auto end = start + (Clock::now() - start) * factor_;
    while (Clock::now() < end) {
    }
  }

 private:
  std::unique_ptr<Implementation> builtin_;
  double factor_ = 1 + planted_slowdown();
};

const Registration<Provider> slowed(
    {"slowed", "cpu", {"softmax", "log_softmax"}, make_implementation<Slowed>});

const bool planted = [] {
  for (const auto& entry : kFaults) {
    plant(entry.first, "cpu",
          [fault = entry.second](const AxisView& view, const Buffers& buffers, int) {
            run_on_host(fault, view, buffers);
          });
  }
  plant("idle-when-timed", "cpu", [](const AxisView& view, const Buffers& buffers, int calls) {
    if (calls < 2) run_on_host(Fault::none, view, buffers);
  });
  plant("rarely-wrong", "cpu", [](const AxisView& view, const Buffers& buffers, int calls) {
    run_on_host(calls % 100 == 99 ? Fault::one_element : Fault::none, view, buffers);
  });
  plant_at_fatal_width("crash", [] { std::raise(SIGSEGV); });
  plant_at_fatal_width("hang", [] { pause(); });
  plant_at_fatal_width("refuse", [] { throw std::runtime_error("width not supported"); });
  plant_at_fatal_width("chatty", [] { std::puts("debugging"); });
  return true;
}();

}  // namespace
}  // namespace opbench::planted
