// Compiled once for each Highway target, hence the toggling guard.
#if defined(OPBENCH_CPU_ATTENTION_KEYS) == defined(HWY_TARGET_TOGGLE)
#ifdef OPBENCH_CPU_ATTENTION_KEYS
#undef OPBENCH_CPU_ATTENTION_KEYS
#else
#define OPBENCH_CPU_ATTENTION_KEYS
#endif

// What both attention kernels do with a tile of scores.

#include <cmath>
#include <vector>

#include "kernels/attention.hpp"
#include "kernels/cpu/untyped-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {

inline constexpr std::int64_t kTileKeys = 96;

// Zeros at first, in whole cache lines.
class FloatBuffer {
 public:
  explicit FloatBuffer(std::int64_t count) : lines_(ceil_div(count, 16)) {}

  [[nodiscard]] float* data() { return reinterpret_cast<float*>(lines_.data()); }
  [[nodiscard]] const float* data() const { return reinterpret_cast<const float*>(lines_.data()); }

 private:
  struct alignas(64) Line {
    std::array<float, 16> values;
  };
  std::vector<Line> lines_;
};

// One row's scores for `count` keys from `first` on.
struct RowScores {
  float* data;
  std::int64_t stride;
  std::int64_t first;
  std::int64_t count;
};

inline void add_mask(const AttentionProblem& problem, const void* tensor, std::int64_t head,
                     std::int64_t row, const RowScores& scores) {
  if (problem.mask == MaskType::none) return;
  const std::int64_t stride = problem.mask_strides.key;
  const bool is_boolean = problem.mask == MaskType::boolean;
  std::array<float, kTileKeys + kLanes> mask{};
  read_run(tensor, is_boolean ? Dtype::u8 : problem.dtype,
           problem.mask_offset(head, row) + scores.first * stride, stride == 0 ? 1 : scores.count,
           mask.data());
  if (is_boolean) {
    for_each_vector(kTileKeys, [&](std::int64_t at, std::int64_t) OPBENCH_INLINED {
      put(hn::IfThenElseZero(hn::Eq(get(&mask[at]), splat(0)), splat(-INFINITY)), &mask[at]);
    });
  }
  for (std::int64_t key = 0; key < scores.count; ++key)
    scores.data[key * scores.stride] += mask[key * stride];
}

// After the mask, whose values there must play no part.
inline void hide_keys_from(std::int64_t first_hidden, const RowScores& scores) {
  for (std::int64_t key = std::max<std::int64_t>(first_hidden - scores.first, 0);
       key < scores.count; ++key)
    scores.data[key * scores.stride] = -INFINITY;
}

}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
