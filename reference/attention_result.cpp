// Attention in f64, a few queries at a time, and its error bound.
//
// Each weight may be off by some roundings. The worst case would add those up over all the keys,
// while the result shrinks as the root of their number, so they are added as independent errors.

#include <omp.h>

#include <Eigen/Core>
#include <numeric>
#include <optional>
#include <unordered_map>

#include "kernels/attention_operator.hpp"
#include "reference/attention.hpp"
#include "reference/moments.hpp"
#include "reference/softmax.hpp"

namespace opbench::attention {
namespace {

using Eigen::ArrayXd;
using Eigen::MatrixXd;
using Eigen::MatrixXf;
using std::int64_t;

// Times the root of the summed squares of the errors' bounds. That is 7 standard deviations or
// more, as an error is spread evenly within its bound.
constexpr double kSpread = 4;
// A value that is tiny by chance counts as this much of its column's largest. Two 16-bit parts
// under one scale keep no more of it.
constexpr double kSmallestShare = 0x1p-18;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

std::vector<int64_t> offsets_from(int64_t first, int64_t count, int64_t step = 1) {
  std::vector<int64_t> offsets(count);
  for (int64_t i = 0; i < count; ++i) offsets[i] = first + i * step;
  return offsets;
}

// With a column for each of the tensor's rows.
MatrixXd read_rows(const HostTensor& tensor, int64_t first, int64_t count) {
  const int64_t width = tensor.type.shape.back();
  const std::vector<int64_t> offsets = offsets_from(0, width);
  MatrixXd rows(width, count);
  for (int64_t i = 0; i < count; ++i) {
    gather(tensor.type.dtype, tensor.data() + bytes_of(tensor.type.dtype, (first + i) * width),
           offsets, rows.col(i).data());
  }
  return rows;
}

// The largest magnitude in each dimension.
ArrayXd units_of(const MatrixXd& rows) {
  ArrayXd units = ArrayXd::Constant(rows.rows(), 1e-100);
  for (const auto& row : rows.colwise()) units = units.max(row.array().abs());
  return units;
}

// Equal keys get equal errors, which add up in full.
ArrayXd count_equals(const MatrixXd& keys) {
  const auto bytes = [&](int64_t key) {
    return std::string_view(reinterpret_cast<const char*>(keys.col(key).data()),
                            keys.rows() * sizeof(double));
  };
  std::unordered_map<std::string_view, double> counts;
  for (int64_t key = 0; key < keys.cols(); ++key) ++counts[bytes(key)];
  return ArrayXd::NullaryExpr(keys.cols(), [&](int64_t key) { return counts[bytes(key)]; });
}

struct Head {
  int64_t index;
  MatrixXd keys;
  MatrixXd values;
  ArrayXd key_units;
  ArrayXd value_units;
  ArrayXd equals;
  ArrayXd key_norms;
  ArrayXd balanced_key_norms;  // in key_units
  MatrixXf value_squares;      // in value_units, times the equals

  Head(std::span<const HostTensor> tensors, int64_t head, int64_t count)
      : index(head),
        keys(read_rows(tensors[kK], head * count, count)),
        values(read_rows(tensors[kV], head * count, count)),
        key_units(units_of(keys)),
        value_units(units_of(values)),
        equals(count_equals(keys)),
        key_norms(count),
        balanced_key_norms(count),
        value_squares(values.rows(), count) {
    const auto sizes_of = [&](int64_t key) -> ArrayXd {
      return values.col(key).array().abs() / value_units;
    };
    const auto tiny_in = [](const ArrayXd& sizes) -> ArrayXd {
      return (sizes > 0 && sizes < kSmallestShare).cast<double>();
    };
    ArrayXd tiny = ArrayXd::Zero(values.rows());
    for (int64_t key = 0; key < count; ++key) tiny += tiny_in(sizes_of(key));
    // It is no chance if most of a row or column is tiny.
    const ArrayXd least = (2 * tiny < static_cast<double>(count)).cast<double>() * kSmallestShare;
    for (int64_t key = 0; key < count; ++key) {
      key_norms[key] = keys.col(key).norm();
      balanced_key_norms[key] = (keys.col(key).array() / key_units).matrix().norm();
      ArrayXd sizes = sizes_of(key);
      if (tiny_in(sizes).mean() < 0.5 || sizes.size() < 8) sizes = sizes.max(least);
      value_squares.col(key) = (equals[key] * sizes.max(0x1p-44).square()).cast<float>();
    }
  }
};

// What one row's weights leave for its bound. The errors are in f32 roundings.
struct RowSummary {
  double sum = 0;        // of the weights, of which the largest is 1
  double sum_error = 0;  // from all the scores but the largest
  double lost = 0;       // the sum of the weights that are too small to keep
  int64_t top = 0;       // the key with the largest score
  double top_error = 0;
};

class RowBlock {
 public:
  RowBlock(const AttentionProblem& problem, std::span<const HostTensor> tensors, const Head& head,
           int64_t first_row, int64_t rows)
      : problem_(problem),
        mask_(tensors[kMask]),
        head_(head),
        first_row_(first_row),
        keys_(problem.visible_keys(first_row % problem.queries, rows)),
        queries_(problem.scale *
                 read_rows(tensors[kQ], head.index * problem.rows() + first_row, rows)),
        weights_(head.keys.leftCols(keys_).transpose() * queries_),
        squared_errors_(MatrixXf::Zero(keys_, rows)) {}

  void emit(const ReferenceSink& sink) {
    std::vector<RowSummary> rows;
    for (int64_t i = 0; i < queries_.cols(); ++i) rows.push_back(weigh(i));
    MatrixXd result = head_.values.leftCols(keys_) * weights_;
    MatrixXd terms = (head_.value_squares.leftCols(keys_) * squared_errors_).cast<double>();
    for (int64_t i = 0; i < result.cols(); ++i) {
      const RowSummary& row = rows[i];
      if (row.sum == 0) continue;
      result.col(i) /= row.sum;
      const ArrayXd y = result.col(i);
      terms.col(i) =
          (head_.value_units * (kSpread * terms.col(i).array().sqrt() + row.lost / kRoundoff) +
           kSpread * row.sum_error * y.abs() +
           row.top_error * (head_.values.col(row.top).array() - y).abs()) /
              row.sum +
          (kStepRoundings + likely_summation_roundings(problem_.keys)) * y.abs();
    }
    const int64_t first = (head_.index * problem_.rows() + first_row_) * problem_.v_dim;
    sink({kY, offsets_from(first, result.size()), result.data(), terms.data()});
  }

 private:
  [[nodiscard]] ArrayXd mask_of(int64_t row, int64_t count) const {
    ArrayXd values(count);
    gather(mask_.type.dtype, mask_.data(),
           offsets_from(problem_.mask_offset(head_.index, row), count, problem_.mask_strides.key),
           values.data());
    if (problem_.mask == MaskType::additive) return values;
    return (values == 0).select(-kInfinity, ArrayXd::Zero(count));
  }

  // Turns a row's scores into its weights, and finds their errors.
  RowSummary weigh(int64_t i) {
    const int64_t count = problem_.visible_keys((first_row_ + i) % problem_.queries);
    weights_.col(i).tail(keys_ - count).setZero();
    if (count == 0) return {};
    Eigen::Map<ArrayXd> z(weights_.col(i).data(), count);
    // The norms bound the sum of the products' sizes, in any units for the dimensions.
    const double balanced_norm = (queries_.col(i).array() * head_.key_units).matrix().norm();
    ArrayXd error =
        kStepRoundings * (queries_.col(i).norm() * head_.key_norms.head(count))
                             .min(balanced_norm * head_.balanced_key_norms.head(count)) +
        (kStepRoundings + likely_summation_roundings(problem_.head_dim)) * z.abs();
    if (problem_.mask != MaskType::none) {
      const ArrayXd mask = mask_of(first_row_ + i, count);
      z += mask;
      error += kStepRoundings * (mask == -kInfinity).select(0, mask.abs());
    }
    RowSummary row;
    const double max = z.maxCoeff<Eigen::PropagateNaN>();
    if (!std::isfinite(max)) {
      z.setZero();
      return {.sum = max == -kInfinity ? 0 : NAN};
    }
    row.top = std::find(z.data(), z.data() + count, max) - z.data();
    z -= max;
    // Where the scores are huge, any within the error of the largest may be taken for it.
    ArrayXd reach;
    if (error.maxCoeff() * kRoundoff > 0.01)
      reach = weights_of((z + (error + error[row.top]) * kRoundoff).min(0));
    error = (error + exp_roundings(z.max(-1000))).min(1 / kRoundoff);
    z = weights_of(z);
    row.sum = z.sum();
    row.top_error = kSpread * std::exchange(error[row.top], 0);
    error *= reach.size() > 0 ? Eigen::Map<ArrayXd>(reach.data(), count) : z;
    row.sum_error = std::sqrt((head_.equals.head(count) * error.square()).sum());

    // A kernel may keep weights in the tensors' dtype, or in f32 as two 16-bit parts.
    const double kept = format_of(problem_.dtype).roundoff / kRoundoff +
                        likely_summation_roundings(problem_.keys) / kSpread;
    const double smallest = problem_.dtype == Dtype::f16 ? 0x1p-25 : 0x1p-38;
    if (z.minCoeff() < smallest) row.lost = (z < smallest).select(z, 0).sum();
    // All but the weights of 0, in a form that Eigen vectorises.
    error += kept * z + (z * 1e300).min(smallest / kRoundoff);
    squared_errors_.col(i).head(count) = error.square().cast<float>();
    return row;
  }

  // Eigen's exp stops short of 0.
  static ArrayXd weights_of(const ArrayXd& z) {
    ArrayXd weights = z.max(-500).exp();
    if (z.minCoeff() < -500) weights = (z < -500).select(0, weights);
    return weights;
  }

  const AttentionProblem& problem_;
  const HostTensor& mask_;
  const Head& head_;
  int64_t first_row_;
  int64_t keys_;
  MatrixXd queries_;
  MatrixXd weights_;
  MatrixXf squared_errors_;
};

}  // namespace

void reference(const Problem& problem, std::span<const HostTensor> tensors,
               const ReferenceSink& sink) {
  constexpr int64_t kMostScores = 1 << 20;  // for each thread at a time
  const AttentionProblem attention = as_attention(problem);
  if (attention.is_empty()) return;
  const int64_t block_rows = std::clamp<int64_t>(kMostScores / (attention.keys + 1), 1, 128);
  const int64_t blocks = ceil_div(attention.rows(), block_rows);
  const int64_t tasks = attention.heads() * blocks;
  const int64_t in_a_go = ceil_div(tasks, 4 * omp_get_max_threads());
  // A lone task is left to Eigen's own threads.
#pragma omp parallel if (tasks > 1)
  {
    std::optional<Head> head;
#pragma omp for schedule(dynamic, in_a_go)
    for (int64_t task = 0; task < tasks; ++task) {
      if (!head || head->index != task / blocks)
        head.emplace(tensors, task / blocks, attention.keys);
      const int64_t first = task % blocks * block_rows;
      RowBlock(attention, tensors, *head, first, std::min(block_rows, attention.rows() - first))
          .emit(sink);
    }
  }
}

}  // namespace opbench::attention
