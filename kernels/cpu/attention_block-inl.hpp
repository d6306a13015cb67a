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

#include "kernels/cpu/across-inl.hpp"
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
class AttentionBlock {
 public:
  static constexpr std::int64_t kRows = kMostQueryVectors * kLanes;

  AttentionBlock(const AttentionProblem& problem, const AttentionTensors& tensors)
      : problem_(problem),
        tensors_(tensors),
        queries_(round_up(problem.head_dim, kLanes) * widest()),
        results_(round_up(problem.v_dim, kLanes) * widest()),
        scores_(kTileKeys * widest()) {}

  void start(std::int64_t head, std::int64_t first_row) {
    head_ = head;
    first_row_ = first_row;
    rows_ = std::min(kRows, problem_.rows() - first_row);
    width_ = round_up(rows_, kLanes);
    spread(0, results_.data(), problem_.v_dim * width_);
    max_.fill(-FLT_MAX);
    sum_.fill(0);
    for (std::int64_t row = 0, query = first_row % problem_.queries; row < rows_; ++row) {
      visible_[row] = problem_.visible_keys(query);
      if (++query == problem_.queries) query = 0;
    }
    const auto [fewest, most] = std::minmax_element(visible_.begin(), visible_.begin() + rows_);
    fewest_keys_ = *fewest;
    keys_ = *most;
    for_each_square(
        tensors_.q, problem_.head_dim, [&](const auto& from, const Square& at) OPBENCH_INLINED {
          std::array<Floats, kLanes> square;
          for (std::int64_t i = 0; i < kLanes; ++i)
            square[i] = i < at.rows ? from(i * problem_.head_dim, at.columns) : splat(0);
          transpose(square);
          float* to = queries_.data() + at.column * width_ + at.row;
          for (std::int64_t i = 0; i < kLanes; ++i) put(square[i], to + i * width_);
        });
  }

  [[nodiscard]] std::int64_t keys() const { return keys_; }

  // k and v hold `count` keys from `first` on, in f32.
  template <int Vectors = kMostQueryVectors>
  HWY_NOINLINE void absorb(const float* k, const float* v, std::int64_t first, std::int64_t count) {
    constexpr std::int64_t kWidth = Vectors * kLanes;
    if constexpr (Vectors > 1) {
      if (width_ < kWidth) return absorb<Vectors - 1>(k, v, first, count);
    }
    float* const scores = scores_.data();
    float* const results = results_.data();
    const auto scale = static_cast<float>(problem_.scale);
    // A padding mask is the same for all rows, and is added as the scores are made.
    const bool shares_mask = problem_.mask == MaskType::none ||
                             (problem_.mask_strides.query == 0 &&
                              (problem_.mask_strides.head == 0 || problem_.group == 1));
    std::array<float, kTileKeys> shared{};
    if (shares_mask)
      add_mask(problem_, tensors_.mask, head_, first_row_, {shared.data(), 1, first, count});
    multiply<Vectors>({k, problem_.head_dim, 1}, count, queries_.data(), problem_.head_dim,
                      [&](std::int64_t key, int vector, Floats sum) OPBENCH_INLINED {
                        put(hn::MulAdd(sum, splat(scale), splat(shared[key])),
                            scores + key * kWidth + vector * kLanes);
                      });
    const bool rows_differ = !shares_mask || fewest_keys_ < first + count;
    for (std::int64_t row = 0; rows_differ && row < rows_; ++row) {
      const RowScores own{scores + row, kWidth, first, count};
      if (!shares_mask && visible_[row] > first)
        add_mask(problem_, tensors_.mask, head_, first_row_ + row, own);
      hide_keys_from(visible_[row], own);
    }
    std::array<Floats, Vectors> corrections;
    for (int vector = 0; vector < Vectors; ++vector)
      corrections[vector] = weigh<kWidth>(vector * kLanes, count);
    multiply<Vectors>({v, 1, problem_.v_dim}, problem_.v_dim, scores, count,
                      [&](std::int64_t column, int vector, Floats sum) OPBENCH_INLINED {
                        float* result = results + column * kWidth + vector * kLanes;
                        put(hn::MulAdd(get(result), corrections[vector], sum), result);
                      });
  }

  void finish() const {
    for_each_square(
        tensors_.y, problem_.v_dim, [&](const auto& to, const Square& at) OPBENCH_INLINED {
          const Floats sum = get(&sum_[at.row]);
          const Floats share = hn::IfThenZeroElse(hn::Eq(sum, splat(0)), hn::Div(splat(1), sum));
          const float* from = results_.data() + at.column * width_ + at.row;
          std::array<Floats, kLanes> square;
          for (std::int64_t i = 0; i < kLanes; ++i)
            square[i] = hn::Mul(get(from + i * width_), share);
          transpose(square);
          for (std::int64_t i = 0; i < at.rows; ++i)
            to.write(square[i], i * problem_.v_dim, at.columns);
        });
  }

 private:
  // Of the block's rows in q or y: a vector's lanes each way, or what is left.
  struct Square {
    std::int64_t row;
    std::int64_t rows;
    std::int64_t column;
    std::int64_t columns;
  };

  [[nodiscard]] std::int64_t widest() const {
    return std::min(kRows, round_up(problem_.rows(), kLanes));
  }

  // Calls visit(a cursor at its corner, the square).
  template <class Visit>
  HWY_INLINE void for_each_square(const void* tensor, std::int64_t columns,
                                  const Visit& visit) const {
    const std::int64_t first_row = head_ * problem_.rows() + first_row_;
    const std::int64_t ahead = 2 * kLanes * columns * size_of(problem_.dtype);
    with_float_storage(problem_.dtype, [&]<class Storage>(Storage) OPBENCH_INLINED {
      for (std::int64_t row = 0; row < rows_; row += kLanes) {
        for (std::int64_t column = 0; column < columns; column += kLanes)
          visit(Cursor<Storage>(tensor, (first_row + row) * columns + column, ahead),
                Square{row, std::min(kLanes, rows_ - row), column,
                       std::min(kLanes, columns - column)});
      }
    });
  }

  // Turns a vector of rows' scores into weights, and gives the factor for what came before them.
  template <std::int64_t Width>
  HWY_INLINE Floats weigh(std::int64_t lane, std::int64_t count) {
    float* const scores = scores_.data() + lane;
    const Floats before = get(&max_[lane]);
    Floats max = before;
    for (std::int64_t key = 0; key < count; ++key) max = hn::Max(max, get(scores + key * Width));
    Floats sum = splat(0);
    for (std::int64_t key = 0; key < count; ++key) {
      float* score = scores + key * Width;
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
  FloatBuffer queries_;  // these three have `width_` values for each dimension, column or key
  FloatBuffer results_;
  FloatBuffer scores_;
  std::int64_t head_ = 0;
  std::int64_t first_row_ = 0;
  std::int64_t rows_ = 0;
  std::int64_t width_ = 0;
  std::int64_t fewest_keys_ = 0;
  std::int64_t keys_ = 0;
  std::array<std::int64_t, kRows> visible_{};
  std::array<float, kRows> max_{};
  std::array<float, kRows> sum_{};
};

}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
