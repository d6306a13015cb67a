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

struct Fill {
  const char* name;
  double (*value)(const Draw&, const NumberFormat&);
};

using Format = const NumberFormat&;
constexpr std::array<Fill, 7> kFills{{
    {"normal", [](const Draw& draw, Format) { return draw.normal(); }},
    {"uniform", [](const Draw& draw, Format) { return 2 * draw.uniform() - 1; }},
    {"wide", [](const Draw& draw, Format) { return 16 * draw.normal(); }},
    {"offset", [](const Draw& draw, Format) { return 100 + 0.01 * draw.normal(); }},
    {"far",
     [](const Draw& draw, Format format) {
       return -std::min(1e30, format.largest / 2) * (1 + draw.uniform() / 2);
     }},
    {"masked",
     [](const Draw& draw, Format) {
       return draw.uniform() < 0.9 ? -std::numeric_limits<double>::infinity() : draw.normal();
     }},
    {"zeros", [](const Draw&, Format) { return 0.0; }},
}};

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
                 std::uint64_t stream) {
  constexpr std::int64_t kChunk = 2048;
  const Fill& fill = kFills.at(std::ranges::find(fill_names(), kind) - fill_names().begin());
  const Dtype dtype = tensor.type.dtype;
  const std::int64_t elements = tensor.type.elements();
  const std::uint64_t stream_seed = mix(mix(seed, 0), stream);
#pragma omp parallel for if (elements > 4 * kChunk)
  for (std::int64_t first = 0; first < elements; first += kChunk) {
    std::array<double, kChunk> buffer;
    const std::span values(buffer.data(), std::min(kChunk, elements - first));
    Draw draw{stream_seed, static_cast<std::uint64_t>(first)};
    for (double& value : values) {
      value = fill.value(draw, format_of(dtype));
      ++draw.element;
    }
    round_into(dtype, values, tensor.data() + first * size_of(dtype));
  }
}

}  // namespace opbench
