// Compiled once for each Highway target, hence the toggling guard.
#if defined(OPBENCH_CPU_ATTENTION_ROW) == defined(HWY_TARGET_TOGGLE)
#ifdef OPBENCH_CPU_ATTENTION_ROW
#undef OPBENCH_CPU_ATTENTION_ROW
#else
#define OPBENCH_CPU_ATTENTION_ROW
#endif

// For queries too few to fill a vector's lanes: vectors run along the head, and a few rows of q
// share each that is read from k and v.

#include <cfloat>
#include <utility>

#include "kernels/cpu/across-inl.hpp"
#include "kernels/cpu/attention_keys-inl.hpp"
#include "kernels/cpu/exp-inl.hpp"
#include "kernels/cpu/moments-inl.hpp"
#include "kernels/range.hpp"

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {

// As many as leave registers for a batch of sums each.
inline constexpr int kMostRowsAtOnce = kLanes == 16 ? 4 : 2;

// One row of q on its way through the keys.
class AttentionRow {
 public:
  AttentionRow(const AttentionProblem& problem, const AttentionTensors& tensors, std::int64_t head,
               std::int64_t row)
      : problem_(&problem),
        tensors_(&tensors),
        head_(head),
        row_(row),
        query_(problem.head_dim),
        result_(round_up(problem.v_dim, kBatchSize * kLanes)) {
    read_run(tensors.q, problem.dtype, place() * problem.head_dim, problem.head_dim, query_.data());
  }

  // Takes `count` neighbouring rows through no more than a tile of keys.
  template <int Rows = kMostRowsAtOnce>
  static HWY_NOINLINE void absorb(AttentionRow* rows, std::int64_t count, Range keys) {
    for (; count >= Rows; count -= Rows, rows += Rows) {
      with_float_storage(rows->problem_->dtype, [&]<class Storage>(Storage) OPBENCH_INLINED {
        std::array<Weights, Rows> weights;
        multiply_by_keys<Storage, Rows>(rows, keys, weights);
        for (int row = 0; row < Rows; ++row) rows[row].weigh(keys, weights[row]);
        add_values<Storage, Rows>(rows, keys, weights);
      });
    }
    if constexpr (Rows > 1) {
      if (count > 0) absorb<Rows / 2>(rows, count, keys);
    }
  }

  // Takes in the same row's work on other keys.
  void join(AttentionRow& other) {
    const float max = std::max(max_, other.max_);
    const float own_share = raise_to(max);
    const float other_share = other.raise_to(max);
    sum_ += other.sum_;
    for (std::int64_t i = 0; i < problem_->v_dim; ++i)
      result_.data()[i] = result_.data()[i] * own_share + other.result_.data()[i] * other_share;
  }

  void finish() {
    const float share = sum_ == 0 ? 0 : 1 / sum_;
    for (std::int64_t i = 0; i < problem_->v_dim; ++i) result_.data()[i] *= share;
    write_run(result_.data(), problem_->v_dim, tensors_->y, problem_->dtype,
              place() * problem_->v_dim);
  }

 private:
  struct Weights {
    alignas(64) std::array<float, kTileKeys> of_keys;
    float of_earlier_result;
  };

  [[nodiscard]] std::int64_t place() const { return head_ * problem_->rows() + row_; }

  // At the first of the keys, in k or v. It fetches as many keys that follow.
  template <class Storage>
  [[nodiscard]] HWY_INLINE Cursor<Storage> cursor(const void* tensor, std::int64_t size,
                                                  Range keys) const {
    return {tensor, (head_ * problem_->keys + keys.begin) * size,
            keys.size() * size * size_of(problem_->dtype)};
  }

  // Gives the factor for the result so far.
  HWY_INLINE float raise_to(float max) {
    const float correction = hn::GetLane(exp_nonpositive(splat(std::exchange(max_, max) - max)));
    sum_ *= correction;
    return correction;
  }

  template <class Storage, int Rows>
  static HWY_INLINE void multiply_by_keys(const AttentionRow* rows, Range keys,
                                          std::array<Weights, Rows>& products) {
    const std::int64_t size = rows->problem_->head_dim;
    const Cursor<Storage> k = rows->cursor<Storage>(rows->tensors_->k, size, keys);
    std::array<const float*, Rows> queries;
    for (int row = 0; row < Rows; ++row) queries[row] = rows[row].query_.data();
    for (std::int64_t first = 0; first < keys.size(); first += kLanes) {
      const std::int64_t count = std::min(kLanes, keys.size() - first);
      std::array<VectorArray<kLanes>, Rows> lanes;
      for (std::int64_t key = 0; key < count; ++key) {
        std::array<Floats, Rows> sums;
        sums.fill(splat(0));
        for_each_vector(size, [&](std::int64_t i, std::int64_t available) OPBENCH_INLINED {
          const Floats part = k((first + key) * size + i, available);
          for (int row = 0; row < Rows; ++row)
            sums[row] = hn::MulAdd(part, get(queries[row] + i), sums[row]);
        });
        for (int row = 0; row < Rows; ++row) lanes[row].set(key, sums[row]);
      }
#pragma GCC unroll 1
      for (int row = 0; row < Rows; ++row)
        put(combine_each<add>(lanes[row], 0, count), &products[row].of_keys[first]);
    }
  }

  // From the products of q and k.
  HWY_NOINLINE void weigh(Range keys, Weights& weights) {
    float* scores = weights.of_keys.data();
    const std::int64_t count = keys.size();
    const Floats scale = splat(static_cast<float>(problem_->scale));
    for (std::int64_t i = 0; i < count; i += kLanes)
      put(hn::IfThenElse(hn::FirstN(kFloats, count - i), hn::Mul(get(scores + i), scale),
                         splat(-INFINITY)),
          scores + i);
    const RowScores own{scores, 1, keys.begin, count};
    add_mask(*problem_, tensors_->mask, head_, row_, own);
    hide_keys_from(visible_, own);

    Floats max = splat(max_);
    for (std::int64_t i = 0; i < count; i += kLanes) max = hn::Max(max, get(scores + i));
    max = hn::MaxOfLanes(kFloats, max);
    Floats sum = splat(0);
    for (std::int64_t i = 0; i < count; i += kLanes) {
      put(exp_nonpositive(hn::Sub(get(scores + i), max)), scores + i);
      sum = add(sum, get(scores + i));
    }
    weights.of_earlier_result = raise_to(hn::GetLane(max));
    sum_ += sum_of_lanes(sum);
  }

  template <class Storage, int Rows>
  static HWY_INLINE void add_values(AttentionRow* rows, Range keys,
                                    const std::array<Weights, Rows>& weights) {
    const std::int64_t size = rows->problem_->v_dim;
    const Cursor<Storage> v = rows->cursor<Storage>(rows->tensors_->v, size, keys);
    const auto add_columns = [&](std::int64_t first, std::int64_t width) OPBENCH_INLINED {
      std::array<Batch, Rows> sums;
      sums.fill(make_batch([](int) OPBENCH_INLINED { return splat(0); }));
      for (std::int64_t key = 0; key < keys.size(); ++key) {
        const Batch values = make_batch([&](int i) OPBENCH_INLINED {
          return i * kLanes < width ? v(key * size + first + i * kLanes, width - i * kLanes)
                                    : splat(0);
        });
        for (int row = 0; row < Rows; ++row) {
          const Floats weight = splat(weights[row].of_keys[key]);
          sums[row] = make_batch(
              [&](int i) OPBENCH_INLINED { return hn::MulAdd(values[i], weight, sums[row][i]); });
        }
      }
      for (int row = 0; row < Rows; ++row) {
        float* result = rows[row].result_.data() + first;
        for (int i = 0; i < kBatchSize; ++i, result += kLanes)
          put(hn::MulAdd(get(result), splat(weights[row].of_earlier_result), sums[row][i]), result);
      }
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
  std::int64_t visible_ = problem_->visible_keys(row_ % problem_->queries);
  FloatBuffer query_;
  FloatBuffer result_;
  float max_ = -FLT_MAX;
  float sum_ = 0;
};

}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
