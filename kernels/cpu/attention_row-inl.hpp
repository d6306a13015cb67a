// Compiled once for each Highway target, hence the toggling guard.
#if defined(OPBENCH_CPU_ATTENTION_ROW) == defined(HWY_TARGET_TOGGLE)
#ifdef OPBENCH_CPU_ATTENTION_ROW
#undef OPBENCH_CPU_ATTENTION_ROW
#else
#define OPBENCH_CPU_ATTENTION_ROW
#endif

// For queries too few to fill a vector's lanes: one row of q, with vectors along the head.

#include <cfloat>
#include <utility>

#include "kernels/cpu/attention_keys-inl.hpp"
#include "kernels/cpu/exp-inl.hpp"
#include "kernels/cpu/moments-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {

class AttentionRow {
 public:
  AttentionRow(const AttentionProblem& problem, const AttentionTensors& tensors, std::int64_t head,
               std::int64_t row)
      : problem_(&problem),
        tensors_(&tensors),
        head_(head),
        row_(row),
        query_(problem.head_dim + kLanes),
        result_(problem.v_dim + kBatchSize * kLanes) {
    read_run(tensors.q, problem.dtype, place() * problem.head_dim, problem.head_dim, query_.data());
  }

  // k and v hold `count` keys from `first` on.
  HWY_NOINLINE void absorb(const float* k, const float* v, std::int64_t first, std::int64_t count) {
    std::array<float, kTileKeys> scores;
    spread(-INFINITY, scores.data(), kTileKeys);
    score(k, count, scores.data());
    const RowScores own{scores.data(), 1, first, count};
    add_mask(*problem_, tensors_->mask, head_, row_, own);
    hide_keys_from(problem_->visible_keys(row_ % problem_->queries), own);

    Floats max = splat(max_);
    for (std::int64_t i = 0; i < kTileKeys; i += kLanes) max = hn::Max(max, get(&scores[i]));
    max = hn::MaxOfLanes(kFloats, max);
    Floats sum = splat(0);
    for (std::int64_t i = 0; i < kTileKeys; i += kLanes) {
      put(exp_nonpositive(hn::Sub(get(&scores[i]), max)), &scores[i]);
      sum = add(sum, get(&scores[i]));
    }
    const float correction = raise_to(hn::GetLane(max));
    sum_ += sum_of_lanes(sum);
    add_values(v, count, scores.data(), correction);
  }

  // Takes in the same row's work on other keys.
  void join(AttentionRow& other) {
    const float max = std::max(max_, other.max_);
    const float own_share = raise_to(max);
    const float other_share = other.raise_to(max);
    sum_ += other.sum_;
    for (std::int64_t i = 0; i < problem_->v_dim; ++i)
      result_[i] = result_[i] * own_share + other.result_[i] * other_share;
  }

  void finish() {
    const float share = sum_ == 0 ? 0 : 1 / sum_;
    for (float& value : result_) value *= share;
    write_run(result_.data(), problem_->v_dim, tensors_->y, problem_->dtype,
              place() * problem_->v_dim);
  }

 private:
  [[nodiscard]] std::int64_t place() const { return head_ * problem_->rows() + row_; }

  // Gives the factor for the result so far.
  HWY_INLINE float raise_to(float max) {
    const float correction = hn::GetLane(exp_nonpositive(splat(std::exchange(max_, max) - max)));
    sum_ *= correction;
    return correction;
  }

  HWY_INLINE void score(const float* k, std::int64_t count, float* scores) const {
    const std::int64_t size = problem_->head_dim;
    const auto scale = static_cast<float>(problem_->scale);
    const float* query = query_.data();
    for (std::int64_t key = 0; key < count; ++key) {
      const Cursor<F32Storage> from(k, key * size);
      Floats sum = splat(0);
      for_each_vector(size, [&](std::int64_t i, std::int64_t available) OPBENCH_INLINED {
        sum = hn::MulAdd(from(i, available), get(query + i), sum);
      });
      scores[key] = sum_of_lanes(sum) * scale;
    }
  }

  HWY_INLINE void add_values(const float* v, std::int64_t count, const float* weights,
                             float correction) {
    const std::int64_t size = problem_->v_dim;
    const auto add_columns = [&](std::int64_t first, std::int64_t width) OPBENCH_INLINED {
      Batch sums = make_batch([](int) OPBENCH_INLINED { return splat(0); });
      for (std::int64_t key = 0; key < count; ++key) {
        const Cursor<F32Storage> from(v, key * size + first);
        sums = make_batch([&](int i) OPBENCH_INLINED {
          if (i * kLanes >= width) return sums[i];
          return hn::MulAdd(from(i * kLanes, width - i * kLanes), splat(weights[key]), sums[i]);
        });
      }
      float* result = &result_[first];
      for (int i = 0; i < kBatchSize; ++i, result += kLanes)
        put(hn::MulAdd(get(result), splat(correction), sums[i]), result);
    };
    constexpr std::int64_t kWidth = kBatchSize * kLanes;
    std::int64_t first = 0;
    for (; first + kWidth <= size; first += kWidth) add_columns(first, kWidth);
    if (first < size) add_columns(first, size - first);
  }

  const AttentionProblem* problem_;
  const AttentionTensors* tensors_;
  std::int64_t head_;
  std::int64_t row_;
  std::vector<float> query_;
  std::vector<float> result_;
  float max_ = -FLT_MAX;
  float sum_ = 0;
};

}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
