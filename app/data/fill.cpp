#include "app/data/fill.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <span>

#include "app/data/mix.hpp"
#include "reference/number_format.hpp"

namespace opbench {
namespace {

// The random numbers of one element.
struct Draw {
  std::uint64_t seed;
  std::uint64_t element;
  const AxisView& view;

  [[nodiscard]] std::int64_t position() const {
    return static_cast<std::int64_t>(element) / view.inner % view.dim;
  }
  [[nodiscard]] std::int64_t slice() const {
    const auto offset = static_cast<std::int64_t>(element);
    return offset / (view.dim * view.inner) * view.inner + offset % view.inner;
  }

  [[nodiscard]] double uniform() const { return static_cast<double>(bits(2) >> 11) * 0x1p-53; }

  // The sum of eight uniform 16-bit numbers: close to normal, and free of the maths library, whose
  // last bit differs between machines.
  [[nodiscard]] double normal() const {
    constexpr std::uint64_t kAlternate = 0x0000ffff0000ffff;
    const auto add_pairs = [](std::uint64_t word) {
      return (word & kAlternate) + (word >> 16 & kAlternate);
    };
    const std::uint64_t halves = add_pairs(bits(0)) + add_pairs(bits(1));
    const auto sum = static_cast<std::int32_t>(halves + (halves >> 32));
    constexpr double kMean = 4 * 65535.0;
    constexpr double kInverseDeviation = 1.224744871391589 / 65536;  // sqrt(12 / 8)
    return (static_cast<double>(sum) - kMean) * kInverseDeviation;
  }

  [[nodiscard]] std::uint64_t bits(int which) const { return mix(seed, 3 * element + which); }
};

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Of every four slices, one is ordinary, one all -inf, one has +inf and one NaN.
double special_value(const Draw& draw, const NumberFormat& /*format*/) {
  const std::int64_t kind = draw.slice() % 4;
  if (kind == 1) return -kInfinity;
  const auto marked = static_cast<std::int64_t>(mix(~draw.seed, draw.slice()) % draw.view.dim);
  if (kind == 0 || draw.position() != marked) return draw.normal();
  return kind == 2 ? kInfinity : std::numeric_limits<double>::quiet_NaN();
}

struct Fill {
  const char* name;
  double (*value)(const Draw&, const NumberFormat&);
};

using Format = const NumberFormat&;
constexpr std::array<Fill, 12> kFills{{
    {"normal", [](const Draw& draw, Format) { return draw.normal(); }},
    {"uniform", [](const Draw& draw, Format) { return 2 * draw.uniform() - 1; }},
    {"positive", [](const Draw& draw, Format) { return draw.uniform(); }},
    {"wide", [](const Draw& draw, Format) { return 16 * draw.normal(); }},
    {"small", [](const Draw& draw, Format) { return 0.001 * draw.normal(); }},
    {"offset", [](const Draw& draw, Format) { return 100 + 0.01 * draw.normal(); }},
    {"far",
     [](const Draw& draw, Format format) {
       return -std::min(1e30, format.largest / 2) * (1 + draw.uniform() / 2);
     }},
    {"masked",
     [](const Draw& draw, Format) { return draw.uniform() < 0.9 ? -kInfinity : draw.normal(); }},
    {"tail",
     [](const Draw& draw, Format) {
       const std::int64_t kept = std::min<std::int64_t>(50, (draw.view.dim + 1) / 2);
       return draw.position() < draw.view.dim - kept ? -kInfinity : draw.normal();
     }},
    {"apart",
     [](const Draw& draw, Format) { return draw.normal() + (draw.slice() % 2 == 0 ? 200 : -200); }},
    {"special", special_value},
    {"zeros", [](const Draw&, Format) { return 0.0; }},
}};

template <class Value>
void generate(const HostTensor& tensor, std::int64_t seed, std::uint64_t stream,
              const AxisView& view, const Value& value_of) {
  constexpr std::int64_t kChunk = 2048;
  const Dtype dtype = tensor.type.dtype;
  const std::int64_t elements = tensor.type.elements();
  const std::uint64_t stream_seed = mix(mix(seed, 0), stream);
#pragma omp parallel for if (elements > 4 * kChunk)
  for (std::int64_t first = 0; first < elements; first += kChunk) {
    std::array<double, kChunk> buffer;
    const std::span values(buffer.data(), std::min(kChunk, elements - first));
    Draw draw{stream_seed, static_cast<std::uint64_t>(first), view};
    for (double& value : values) {
      value = value_of(draw);
      ++draw.element;
    }
    round_into(dtype, values, tensor.data() + bytes_of(dtype, first));
  }
}

}  // namespace

const std::vector<std::string>& fill_names() {
  static const auto names = [] {
    std::vector<std::string> all(kFills.size());
    std::ranges::transform(kFills, all.begin(), &Fill::name);
    return all;
  }();
  return names;
}

void fill_tensor(const HostTensor& tensor, const std::string& kind, std::int64_t seed,
                 std::uint64_t stream, std::optional<AxisView> slices) {
  const Fill& fill = kFills.at(std::ranges::find(fill_names(), kind) - fill_names().begin());
  const NumberFormat& format = format_of(tensor.type.dtype);
  generate(tensor, seed, stream,
           slices.value_or(view_along(tensor.type.shape, tensor.type.shape.size() - 1)),
           [&](const Draw& draw) { return fill.value(draw, format); });
}

void fill_between(const HostTensor& tensor, double low, double high, std::int64_t seed,
                  std::uint64_t stream) {
  generate(tensor, seed, stream, {},
           [&](const Draw& draw) { return low + (high - low) * draw.uniform(); });
}

}  // namespace opbench
