// Compiled once for each Highway target, hence the toggling guard.
#if defined(OPBENCH_CPU_ATTENTION_BLOCK) == defined(HWY_TARGET_TOGGLE)
#ifdef OPBENCH_CPU_ATTENTION_BLOCK
#undef OPBENCH_CPU_ATTENTION_BLOCK
#else
#define OPBENCH_CPU_ATTENTION_BLOCK
#endif

// Each lane has a row of q. The softmax then needs no sums across lanes, and both products take k
// and v as they lie, an element at a time.

#include <cfloat>
#include <cmath>
#include <vector>

#include "kernels/cpu/attention_keys-inl.hpp"
#include "kernels/cpu/exp-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {

// As many as leave registers for six rows of sums.
inline constexpr int kMostQueryVectors = kLanes == 16 ? 4 : 2;

// A matrix whose elements are broadcast.
struct Strided {
  const float* data;
  std::int64_t row_stride;
  std::int64_t depth_stride;
};

// Calls put(row, vector, sum over i of a[row, i] * b[i, vector]) for `Rows` rows.
template <int Rows, int Vectors, class Put>
HWY_INLINE void multiply_rows(const Strided& a, std::int64_t first_row, const float* b,
                              std::int64_t depth, const Put& put) {
  std::array<Floats, std::size_t{Rows} * Vectors> sums;
  sums.fill(splat(0));
  const float* column = a.data + first_row * a.row_stride;
  for (std::int64_t i = 0; i < depth; ++i, column += a.depth_stride, b += Vectors * kLanes) {
#pragma GCC unroll 32
    for (int at = 0; at < Rows * Vectors; ++at)
      sums[at] = hn::MulAdd(splat(column[at / Vectors * a.row_stride]),
                            get(b + at % Vectors * kLanes), sums[at]);
  }
#pragma GCC unroll 32
  for (int at = 0; at < Rows * Vectors; ++at) put(first_row + at / Vectors, at % Vectors, sums[at]);
}

template <int Vectors, class Put>
HWY_INLINE void multiply(const Strided& a, std::int64_t rows, const float* b, std::int64_t depth,
                         const Put& put) {
  constexpr int kRows = Vectors == 1 ? 8 : 6;
  std::int64_t row = 0;
  for (; row + kRows <= rows; row += kRows) multiply_rows<kRows, Vectors>(a, row, b, depth, put);
  for (; row + 2 <= rows; row += 2) multiply_rows<2, Vectors>(a, row, b, depth, put);
  if (row < rows) multiply_rows<1, Vectors>(a, row, b, depth, put);
}

// Some rows of q on their way through the keys.
template <int Vectors>
class AttentionBlock {
 public:
  static constexpr std::int64_t kRows = Vectors * kLanes;

  AttentionBlock(const AttentionProblem& problem, const AttentionTensors& tensors)
      : problem_(problem),
        tensors_(tensors),
        storage_((problem.head_dim + problem.v_dim + kTileKeys + 1) * kRows) {
    void* start = storage_.data();
    std::size_t room = storage_.size() * sizeof(float);
    queries_ = static_cast<float*>(std::align(kLanes * sizeof(float), 1, start, room));
    results_ = queries_ + problem.head_dim * kRows;
    scores_ = results_ + problem.v_dim * kRows;
  }

  void start(std::int64_t head, std::int64_t first_row) {
    head_ = head;
    first_row_ = first_row;
    rows_ = std::min(kRows, problem_.rows() - first_row);
    std::fill(queries_, scores_, 0.0F);
    max_.fill(-FLT_MAX);
    sum_.fill(0);
    std::array<float, kLanes> run{};
    for (std::int64_t row = 0; row < rows_; ++row) {
      visible_[row] = problem_.visible_keys((first_row + row) % problem_.queries);
      for_each_vector(problem_.head_dim, [&](std::int64_t first, std::int64_t count) {
        read_run(tensors_.q, problem_.dtype, offset_of(row) * problem_.head_dim + first, count,
                 run.data());
        for (std::int64_t i = 0; i < count; ++i) queries_[(first + i) * kRows + row] = run[i];
      });
    }
    keys_ = *std::max_element(visible_.begin(), visible_.begin() + rows_);
  }

  [[nodiscard]] std::int64_t keys() const { return keys_; }

  // k and v hold `count` keys from `first` on, in f32.
  void absorb(const float* k, const float* v, std::int64_t first, std::int64_t count) {
    const auto scale = static_cast<float>(problem_.scale);
    // A padding mask is the same for all rows, and is added as the scores are made.
    const bool shares_mask = problem_.mask_strides.query == 0 &&
                             (problem_.mask_strides.head == 0 || problem_.group == 1);
    std::array<float, kTileKeys> shared{};
    if (shares_mask)
      add_mask(problem_, tensors_.mask, head_, first_row_, {shared.data(), 1, first, count});
    multiply<Vectors>({k, problem_.head_dim, 1}, count, queries_, problem_.head_dim,
                      [&](std::int64_t key, int vector, Floats sum) OPBENCH_INLINED {
                        put(hn::MulAdd(sum, splat(scale), splat(shared[key])),
                            scores_ + key * kRows + vector * kLanes);
                      });
    for (std::int64_t row = 0; row < rows_; ++row) {
      const RowScores own{scores_ + row, kRows, first, count};
      if (!shares_mask && visible_[row] > first)
        add_mask(problem_, tensors_.mask, head_, first_row_ + row, own);
      hide_keys_from(visible_[row], own);
    }
    std::array<Floats, Vectors> corrections;
    for (int vector = 0; vector < Vectors; ++vector)
      corrections[vector] = weigh(vector * kLanes, count);
    multiply<Vectors>({v, 1, problem_.v_dim}, problem_.v_dim, scores_, count,
                      [&](std::int64_t column, int vector, Floats sum) OPBENCH_INLINED {
                        float* result = results_ + column * kRows + vector * kLanes;
                        put(hn::MulAdd(get(result), corrections[vector], sum), result);
                      });
  }

  void finish() const {
    std::array<float, kLanes> run{};
    for (std::int64_t row = 0; row < rows_; ++row) {
      const float share = sum_[row] == 0 ? 0 : 1 / sum_[row];
      for_each_vector(problem_.v_dim, [&](std::int64_t first, std::int64_t count) {
        for (std::int64_t i = 0; i < count; ++i)
          run[i] = results_[(first + i) * kRows + row] * share;
        write_run(run.data(), count, tensors_.y, problem_.dtype,
                  offset_of(row) * problem_.v_dim + first);
      });
    }
  }

 private:
  [[nodiscard]] std::int64_t offset_of(std::int64_t row) const {
    return head_ * problem_.rows() + first_row_ + row;
  }

  // Turns a vector of rows' scores into weights, and gives the factor for what came before them.
  Floats weigh(std::int64_t lane, std::int64_t count) {
    const Floats before = get(&max_[lane]);
    Floats max = before;
    for (std::int64_t key = 0; key < count; ++key)
      max = hn::Max(max, get(scores_ + key * kRows + lane));
    Floats sum = splat(0);
    for (std::int64_t key = 0; key < count; ++key) {
      float* score = scores_ + key * kRows + lane;
      const Floats weight = exp_nonpositive(hn::Sub(get(score), max));
      put(weight, score);
      sum = hn::Add(sum, weight);
    }
    const Floats correction = exp_nonpositive(hn::Sub(before, max));
    put(max, &max_[lane]);
    put(hn::MulAdd(get(&sum_[lane]), correction, sum), &sum_[lane]);
    return correction;
  }

  const AttentionProblem& problem_;
  const AttentionTensors& tensors_;
  std::vector<float> storage_;
  float* queries_;  // these three have a row for each dimension, column or key
  float* results_;
  float* scores_;
  std::int64_t head_ = 0;
  std::int64_t first_row_ = 0;
  std::int64_t rows_ = 0;
  std::int64_t keys_ = 0;
  std::array<std::int64_t, kRows> visible_{};
  std::array<float, kRows> max_{};
  std::array<float, kRows> sum_{};
};

}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
