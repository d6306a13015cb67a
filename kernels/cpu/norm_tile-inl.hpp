// Compiled once for each Highway target, hence the toggling guard.
#if defined(OPBENCH_CPU_NORM_TILE) == defined(HWY_TARGET_TOGGLE)
#ifdef OPBENCH_CPU_NORM_TILE
#undef OPBENCH_CPU_NORM_TILE
#else
#define OPBENCH_CPU_NORM_TILE
#endif

// The steps of a row norm on one tile: some rows, or some columns of one.

#include <bit>
#include <cmath>

#include "kernels/cpu/moments-inl.hpp"
#include "kernels/cpu/parallel.hpp"
#include "kernels/norm_outputs.hpp"

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {

inline constexpr std::int64_t kUsualTile = 1024;  // elements
inline constexpr std::int64_t kLargestTile = 8192;
inline constexpr std::int64_t kMostTileRows = 64;

struct Normaliser {
  float mean;
  float rstd;
};

struct NormJob {
  RowNormProblem problem;
  RowNormTensors tensors;
  NormOutputs outputs;

  [[nodiscard]] bool is_dynamic(int output) const {
    return outputs.items[output].row_scale != nullptr;
  }

  [[nodiscard]] Normaliser conclude(const RunningMoments<double>& moments, std::int64_t row) const {
    const auto mean = static_cast<float>(moments.mean);
    const float rstd =
        1 / std::sqrt(static_cast<float>(moments.squares) / static_cast<float>(problem.cols) +
                      problem.eps);
    if (tensors.mean != nullptr) tensors.mean[row] = std::isfinite(mean) ? mean : NAN;
    if (tensors.rstd != nullptr) tensors.rstd[row] = rstd;
    return {mean, rstd};
  }

  [[nodiscard]] RowScaling conclude(std::int32_t largest_bits, int output, std::int64_t row) const {
    const NormOutput& to = outputs.items[output];
    const auto largest = std::bit_cast<float>(largest_bits);
    to.row_scale[row] = row_scale_for(largest, to.largest_code);
    return {largest, to.largest_code};
  }
};

// A row's last vector spills into the next row's place, so rows must be taken in rising order.
class NormTile {
 public:
  explicit NormTile(const NormJob& job) : job_(job) {}

  void use_columns(Range columns, bool for_outputs = true) {
    first_column_ = columns.begin;
    cols_ = columns.size();
    if (has_row_bias()) read_columns({job_.tensors.bias, job_.problem.dtype}, 0, bias_);
    for (int i = 0; for_outputs && i < job_.outputs.count; ++i) fold_columns(i);
  }

  void read(std::int64_t first_row, std::int64_t rows) {
    const RowNormProblem& problem = job_.problem;
    const RowNormTensors& tensors = job_.tensors;
    offset_ = first_row * problem.cols + first_column_;
    count_ = rows * cols_;
    float* s = sums_.data();
    read_run(tensors.x, problem.dtype, offset_, count_, s);
    if (tensors.addend != nullptr)
      add_run(tensors.addend, problem.addend_dtype, offset_, count_, problem.alpha, s);
    if (tensors.bias != nullptr && problem.full_bias)
      add_run(tensors.bias, problem.dtype, offset_, count_, 1, s);
    for (; has_row_bias() && s < sums_.data() + count_; s += cols_) {
      for_each_vector(cols_, [&](std::int64_t i, std::int64_t available) OPBENCH_INLINED {
        put(add(get(s + i), hn::IfThenElseZero(hn::FirstN(kFloats, available), get(&bias_[i]))),
            s + i);
      });
    }
  }

  void write_sum() const {
    write_run(sums_.data(), count_, job_.tensors.sum, job_.problem.dtype, offset_);
  }

  [[nodiscard]] HWY_INLINE RunningMoments<double> moments(std::int64_t row) const {
    return moments_of(Buffered{&sums_[row * cols_]}, cols_, job_.problem.centred);
  }

  HWY_INLINE void compute(std::int64_t row, Normaliser by, int output) {
    const Results values = results_of(row, by, output);
    float* results = &results_[row * cols_];
    for (std::int64_t i = 0, cols = cols_; i < cols; i += kLanes)
      put(values(i, kLanes), results + i);
  }

  // Whether write_directly can stand in for compute and write.
  [[nodiscard]] bool can_write_directly(int output) const {
    return count_ == cols_ && !job_.is_dynamic(output) &&
           job_.outputs.items[output].f32_copy == nullptr;
  }

  HWY_NOINLINE void write_directly(Normaliser by, int output) const {
    const NormOutput& to = job_.outputs.items[output];
    write_with(results_of(0, by, output), cols_, to.data, to.dtype, offset_);
  }

  [[nodiscard]] HWY_INLINE std::int32_t largest(std::int64_t row) const {
    return largest_magnitude_bits(&results_[row * cols_], cols_);
  }

  HWY_INLINE void scale(std::int64_t row, RowScaling by) {
    float* results = &results_[row * cols_];
    for (const float* end = results + cols_; results < end; results += kLanes)
      put(hn::Mul(hn::Mul(get(results), splat(by.boost)), splat(by.factor)), results);
  }

  void write(int output) const {
    const NormOutput& to = job_.outputs.items[output];
    write_run(results_.data(), count_, to.data, to.dtype, offset_);
    write_run(results_.data(), count_, to.f32_copy, Dtype::f32, offset_);
  }

 private:
  // The extra room also keeps buffers from falling on the same cache sets.
  using Buffer = std::array<float, kLargestTile + 80>;

  struct Results {
    const float* s;
    const float* gains;
    const float* shifts;
    Normaliser by;

    HWY_INLINE Floats operator()(std::int64_t i, std::int64_t /*available*/) const {
      const Floats h = hn::Mul(hn::Sub(get(s + i), splat(by.mean)), splat(by.rstd));
      return hn::MulAdd(h, get(gains + i), get(shifts + i));
    }
  };

  [[nodiscard]] Results results_of(std::int64_t row, Normaliser by, int output) const {
    return {&sums_[row * cols_], gains_[output].data(), shifts_[output].data(), by};
  }

  [[nodiscard]] bool has_row_bias() const {
    return job_.tensors.bias != nullptr && !job_.problem.full_bias;
  }

  void read_columns(const ColumnValues& from, float neutral, Buffer& to) const {
    if (from.data != nullptr)
      read_run(from.data, from.dtype, from.scalar ? 0 : first_column_, from.scalar ? 1 : cols_,
               to.data());
    if (from.data != nullptr && !from.scalar) return;
    spread(from.data == nullptr ? neutral : to[0], to.data(), cols_);
  }

  void fold_columns(int output) {
    const NormOutput& of = job_.outputs.items[output];
    read_columns(of.gamma, 1, gains_[output]);
    read_columns(of.beta, 0, shifts_[output]);
    if (!is_code(of.dtype)) return;
    Buffer& scales = sums_;
    Buffer& zero_points = results_;
    read_columns(of.scale, 1, scales);
    read_columns(of.zero_point, 0, zero_points);
    for (std::int64_t i = 0; of.divides && i < cols_; i += kLanes)
      put(hn::Div(splat(1), get(&scales[i])), &scales[i]);
    for (std::int64_t i = 0; i < cols_; ++i) {
      const GainAndShift folded =
          fold(gains_[output][i], shifts_[output][i], scales[i], zero_points[i]);
      gains_[output][i] = folded.gain;
      shifts_[output][i] = folded.shift;
    }
  }

  const NormJob& job_;
  std::int64_t first_column_ = 0;
  std::int64_t cols_ = 0;
  std::int64_t offset_ = 0;
  std::int64_t count_ = 0;
  alignas(64) Buffer sums_;
  Buffer results_;
  Buffer bias_;
  std::array<Buffer, NormOutputs::kMost> gains_;
  std::array<Buffer, NormOutputs::kMost> shifts_;
};

}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
