#pragma once

// The plainest f32 softmax, for either backend, with one fault planted in it.

#include <array>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <utility>

#include "kernels/arithmetic.hpp"
#include "kernels/implementation.hpp"

namespace opbench::planted {

// Crashes and hangs happen at this width only, so that a sweep can have good cases around them.
inline constexpr std::int64_t kFatalWidth = 13;

enum class Fault : std::uint8_t {
  none,
  zeros,
  uniform,
  one_element,
  unwritten_tail,
  nan,
  overrun,
  underrun,
  overread,
  changed_input,
  half_precision,
  last_columns,
};

inline constexpr std::array<std::pair<const char*, Fault>, 12> kFaults{{
    {"sequential", Fault::none},
    {"zeros", Fault::zeros},
    {"uniform", Fault::uniform},
    {"one-element", Fault::one_element},
    {"unwritten-tail", Fault::unwritten_tail},
    {"nan", Fault::nan},
    {"overrun", Fault::overrun},
    {"underrun", Fault::underrun},
    {"overread", Fault::overread},
    {"changed-input", Fault::changed_input},
    {"half-precision", Fault::half_precision},
    {"last-columns", Fault::last_columns},
}};

struct Call {
  Fault fault;
  AxisView view;
  float* x;
  float* y;
};

inline Call call_for(Fault fault, const AxisView& view, const Buffers& buffers) {
  return {fault, view, static_cast<float*>(buffers.tensors[0]),
          static_cast<float*>(buffers.tensors[1])};
}

OPBENCH_HOST_DEVICE inline float spoil(const Call& call, float value, std::int64_t position,
                                       std::int64_t remaining) {
  int exponent = 0;
  switch (call.fault) {
    case Fault::zeros:
      return 0;
    case Fault::uniform:
      return 1 / static_cast<float>(call.view.dim);
    case Fault::one_element:
      return remaining == 10 ? value * 1.001F : value;
    case Fault::nan:
      return remaining == 10 ? NAN : value;
    case Fault::last_columns:
      return position >= call.view.dim - 3 ? 2 * value : value;
    case Fault::half_precision:
      value = frexpf(value, &exponent);
      return ldexpf(rintf(value * 2048), exponent - 11);
    default:
      return value;
  }
}

OPBENCH_HOST_DEVICE inline void softmax_slice(const Call& call, std::int64_t slice) {
  const auto [outer, dim, inner] = call.view;
  const std::int64_t elements = outer * dim * inner;
  const std::int64_t start = slice / inner * dim * inner + slice % inner;
  const float* x = call.x + start;
  const bool last = slice == outer * inner - 1;

  float max = -INFINITY;
  for (std::int64_t i = 0; i < dim; ++i) max = fmaxf(max, x[i * inner]);
  float sum = last && call.fault == Fault::overread ? 0 * call.x[elements] : 0;
  for (std::int64_t i = 0; i < dim; ++i) sum += expf(x[i * inner] - max);
  for (std::int64_t i = 0; i < dim; ++i) {
    const std::int64_t remaining = elements - start - i * inner;
    if (call.fault == Fault::unwritten_tail && remaining <= 5) continue;
    call.y[start + i * inner] = spoil(call, expf(x[i * inner] - max) / sum, i, remaining);
  }

  if (last && call.fault == Fault::overrun) call.y[elements] = 0;
  if (last && call.fault == Fault::underrun) call.y[-1] = 0;
  if (last && call.fault == Fault::changed_input) call.x[elements - 1] = max + 1;
}

inline void run_on_host(Fault fault, const AxisView& view, const Buffers& buffers) {
  const Call call = call_for(fault, view, buffers);
  for (std::int64_t slice = 0; slice < view.slices(); ++slice) softmax_slice(call, slice);
}

// The share by which the "slowed" kernels are slower than the built-in ones that they call.
inline double planted_slowdown() {
  const char* text = std::getenv("PLANTED_SLOWDOWN");
  return text == nullptr ? 0 : std::strtod(text, nullptr);
}

// Registers `launch(view, buffers, calls so far)` as an f32 softmax.
template <class Launch>
void plant(const char* name, const char* backend, Launch launch) {
  struct Planted final : Implementation {
    Planted(const Problem& problem, Launch code) : view(problem.axis_view()), run(code) {}
    void launch(const Buffers& buffers) override { run(view, buffers, calls++); }

    AxisView view;
    Launch run;
    int calls = 0;
  };
  registered<Provider>().push_back({name, backend, {"softmax"}, [launch](const Problem& problem) {
                                      return std::make_unique<Planted>(problem, launch);
                                    }});
}

}  // namespace opbench::planted
