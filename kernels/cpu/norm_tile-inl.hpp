// Compiled once for each Highway target, hence the toggling guard.
#if defined(OPBENCH_CPU_NORM_TILE) == defined(HWY_TARGET_TOGGLE)
#ifdef OPBENCH_CPU_NORM_TILE
#undef OPBENCH_CPU_NORM_TILE
#else
#define OPBENCH_CPU_NORM_TILE
#endif

// The steps of a row norm on one tile: some rows, or some columns of one.

#include "kernels/cpu/across-inl.hpp"
#include "kernels/cpu/moments-inl.hpp"
#include "kernels/cpu/parallel.hpp"
#include "kernels/norm_outputs.hpp"

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {

inline constexpr std::int64_t kUsualTile = 1024;  // elements
inline constexpr std::int64_t kLargestTile = 8192;
inline constexpr std::int64_t kMostTileRows = 64;

// Magnitudes order as their bits do, with NaN on top.
HWY_INLINE Floats larger_magnitude(Floats a, Floats b) {
  return from_bits(hn::Max(as_bits(a), as_bits(b)));
}

// A value for each of some rows.
using RowValues = std::array<float, kMostTileRows>;

struct RowStatistics {
  RowValues mean{};
  RowValues squares{};
  RowValues rstd;
  std::array<RowValues, NormOutputs::kMost> largest;  // magnitudes, for the dynamic quantisers
};

// A row's results, from Cursors or the like.
template <class Source, class Shifts = Source>
struct Normalised {
  Source s;
  Source gains;
  Shifts shifts;
  float mean;
  float rstd;

  HWY_INLINE Floats operator()(std::int64_t i, std::int64_t available) const {
    const Floats h = hn::Mul(hn::Sub(s(i, available), splat(mean)), splat(rstd));
    return hn::MulAdd(h, gains(i, available), shifts(i, available));
  }
};

struct NormJob {
  RowNormProblem problem;
  RowNormTensors tensors;
  NormOutputs outputs;

  [[nodiscard]] bool is_dynamic(int output) const {
    return outputs.items[output].row_scale != nullptr;
  }

  // One input, one output and the parameters, all of one dtype.
  [[nodiscard]] bool is_plain() const {
    return tensors.addend == nullptr && tensors.gamma != nullptr && outputs.count == 1 &&
           tensors.y != nullptr && tensors.y_f32 == nullptr &&
           problem.parameter_dtype == problem.dtype;
  }

  // What is written in place is in the cache already.
  [[nodiscard]] bool streams(const void* output) const {
    return output != tensors.x && output != tensors.addend &&
           is_worth_streaming(problem.rows * problem.cols, problem.dtype);
  }

  // Finds rstd, and writes it and the mean.
  HWY_INLINE void conclude(RowStatistics& of, Range rows) const {
    const Floats cols = splat(static_cast<float>(problem.cols));
    for_each_vector(rows.size(), [&](std::int64_t i, std::int64_t available) OPBENCH_INLINED {
      const auto write = [&](Floats values, float* to) OPBENCH_INLINED {
        if (to != nullptr) store_up_to<F32Storage>(values, to + rows.begin + i, available);
      };
      const Floats mean = get(&of.mean[i]);
      const Floats variance = hn::Div(get(&of.squares[i]), cols);
      const Floats rstd = hn::Div(splat(1), hn::Sqrt(add(variance, splat(problem.eps))));
      put(rstd, &of.rstd[i]);
      write(hn::IfThenElse(hn::IsFinite(mean), mean, hn::NaN(kFloats)), tensors.mean);
      write(rstd, tensors.rstd);
    });
  }

  void write_row_scales(const RowStatistics& of, int output, Range rows) const {
    const NormOutput& to = outputs.items[output];
    for (std::int64_t i = 0; i < rows.size(); ++i)
      to.row_scale[rows.begin + i] = row_scale_for(of.largest[output][i], to.largest_code);
  }
};

// A row's last vector spills into the next row's place, so rows must be taken in rising order.
class NormTile {
 public:
  explicit NormTile(const NormJob& job) : job_(job) {}

  void use_columns(Range columns, bool for_outputs = true) {
    first_column_ = columns.begin;
    cols_ = columns.size();
    has_outputs_ = for_outputs;
    if (has_row_bias()) read_columns({job_.tensors.bias, job_.problem.dtype}, 0, bias_);
    for (int i = 0; for_outputs && i < job_.outputs.count; ++i) fold_columns(i);
  }

  // The parameters have so many columns, for one row after another.
  void use_own_parameters_for_each_row(std::int64_t columns) {
    use_columns({0, columns});
    cols_ = parameter_step_ = job_.problem.cols;
  }

  // All the steps, for rows that each fit in a tile.
  HWY_NOINLINE void normalise(Range rows) {
    const std::int64_t at_once = std::clamp<std::int64_t>(kUsualTile / cols_, 1, kMostTileRows);
    for (std::int64_t row = 1; has_row_bias() && row < std::min(at_once, rows.size()); ++row) {
      for (std::int64_t i = 0; i < cols_; i += kLanes) put(get(&bias_[i]), &bias_[row * cols_ + i]);
    }
    RowStatistics statistics;
    for (std::int64_t first = rows.begin; first < rows.end; first += at_once) {
      const Range some{first, std::min(first + at_once, rows.end)};
      first_parameter_ = (first - rows.begin) * parameter_step_;
      read(first, some.size(), job_.tensors.sum);
      measure(statistics);
      job_.conclude(statistics, some);
      for (int output = 0; output < job_.outputs.count; ++output) {
        if (!job_.is_dynamic(output)) continue;
        find_largest(statistics, 0, output, statistics.largest[output]);
        job_.write_row_scales(statistics, output, some);
      }
      write(statistics, 0);
    }
  }

  // It also writes the sums to `sums_to`, unless that is null.
  void read(std::int64_t first_row, std::int64_t rows, void* sums_to) {
    const RowNormProblem& problem = job_.problem;
    offset_ = first_row * problem.cols + first_column_;
    rows_ = rows;
    count_ = rows * cols_;
    if (job_.tensors.addend == nullptr)
      return read_run(job_.tensors.x, problem.dtype, offset_, count_, sums_.data());
    const bool is_f32 = problem.dtype == Dtype::f32;
    with_float_storage(
        is_f32 ? problem.addend_dtype : problem.dtype, [&]<class Addend>(Addend) HWY_ATTR {
          is_f32 ? add_inputs<F32Storage, Addend>(sums_to) : add_inputs<Addend, Addend>(sums_to);
        });
  }

  // Of a piece of one row.
  [[nodiscard]] HWY_INLINE RunningMoments<double> moments() const {
    return moments_of(Buffered{sums_.data()}, cols_, job_.problem.centred);
  }

  // Finds the means and squares of whole rows.
  HWY_INLINE void measure(RowStatistics& of) const {
    const std::int64_t cols = cols_;
    const auto row = [&](std::int64_t i) { return Buffered{&sums_[i * cols]}; };
    if (job_.problem.centred) {
      combine_lanes<add>(
          rows_, [&](std::int64_t i) OPBENCH_INLINED { return lane_sums(cols, row(i)); },
          of.mean.data());
      for (std::int64_t i = 0; i < rows_; i += kLanes)
        put(hn::Div(get(&of.mean[i]), splat(static_cast<float>(cols))), &of.mean[i]);
    }
    combine_lanes<add>(
        rows_,
        [&](std::int64_t i) OPBENCH_INLINED { return lane_squares(row(i), cols, of.mean[i]); },
        of.squares.data());
  }

  // In these two, the tile's rows start at `first` in the statistics.
  HWY_NOINLINE void find_largest(const RowStatistics& of, std::int64_t first, int output,
                                 RowValues& largest) const {
    const auto of_row = [&](std::int64_t row) OPBENCH_INLINED {
      const Results values = results_of(row, of, first + row, output);
      Floats so_far = splat(0);
      for_each_vector(cols_, [&](std::int64_t i, std::int64_t available) OPBENCH_INLINED {
        so_far = larger_magnitude(so_far, first_lanes(hn::Abs(values(i, available)), available));
      });
      return so_far;
    };
    combine_lanes<larger_magnitude>(rows_, of_row, largest.data());
  }

  HWY_NOINLINE void write(const RowStatistics& of, std::int64_t first) {
    for (int output = 0; output < job_.outputs.count; ++output) {
      const NormOutput& to = job_.outputs.items[output];
      const auto plain = [&](std::int64_t row) { return results_of(row, of, first + row, output); };
      const auto scaled = [&](std::int64_t row) {
        return Scaled{plain(row), {of.largest[output][first + row], to.largest_code}};
      };
      job_.is_dynamic(output) ? write_rows(to, scaled) : write_rows(to, plain);
    }
  }

 private:
  // The extra room also keeps buffers from falling on the same cache sets.
  using Buffer = std::array<float, kLargestTile + 80>;

  using Results = Normalised<Buffered>;

  struct Scaled {
    Results results;
    RowScaling by;

    HWY_INLINE Floats operator()(std::int64_t i, std::int64_t available) const {
      return hn::Mul(hn::Mul(results(i, available), splat(by.boost)), splat(by.factor));
    }
  };

  // One loop over all the tensors keeps more of their memory under way than one for each would.
  template <class Storage, class AddendStorage>
  HWY_NOINLINE void add_inputs(void* sums_to) {
    const RowNormTensors& tensors = job_.tensors;
    const auto in = [offset = offset_](const void* tensor) {
      return Cursor<Storage>(tensor, tensor == nullptr ? 0 : offset);
    };
    const Cursor<AddendStorage> addend(tensors.addend, offset_);
    const float* row_bias = has_row_bias() ? bias_.data() : nullptr;
    const void* full_bias = job_.problem.full_bias ? tensors.bias : nullptr;
    const void* x = tensors.x;
    // Before the last pass, sums are written to be read again.
    const auto sums = in(sums_to).streaming_if(has_outputs_ && job_.streams(sums_to), count_);
    const Floats alpha = splat(job_.problem.alpha);
    for_each_vector(count_, [&](std::int64_t i, std::int64_t available) OPBENCH_INLINED {
      Floats s = hn::MulAdd(in(x)(i, available), alpha, addend(i, available));
      if (row_bias != nullptr) s = add(s, get(row_bias + i));
      if (full_bias != nullptr) s = add(s, in(full_bias)(i, available));
      put(s, &sums_[i]);
      if (sums_to != nullptr) sums.write(s, i, available);
    });
  }

  [[nodiscard]] Results results_of(std::int64_t row, const RowStatistics& of, std::int64_t index,
                                   int output) const {
    const std::int64_t at = first_parameter_ + row * parameter_step_;
    return {{&sums_[row * cols_]},
            {&gains_[output][at]},
            {&shifts_[output][at]},
            of.mean[index],
            of.rstd[index]};
  }

  template <class OfRow>
  HWY_INLINE void write_rows(const NormOutput& to, const OfRow& of_row) {
    // Rows are gathered first where their ends would cost much, or could not be streamed.
    const bool streams = job_.streams(to.data);
    const bool goes_by_rows = rows_ == 1 || (streams ? cols_ % kLineBytes == 0 : cols_ >= 64);
    if (goes_by_rows && to.f32_copy == nullptr && to.dtype != Dtype::i4) {
      for (std::int64_t row = 0; row < rows_; ++row)
        write_with(of_row(row), cols_, to.data, to.dtype, offset_ + row * cols_, streams);
      return;
    }
    for (std::int64_t row = 0, cols = cols_; row < rows_; ++row) {
      const auto values = of_row(row);
      float* results = &results_[row * cols];
      for (std::int64_t i = 0; i < cols; i += kLanes) put(values(i, kLanes), results + i);
    }
    write_run(results_.data(), count_, to.data, to.dtype, offset_, streams);
    write_run(results_.data(), count_, to.f32_copy, Dtype::f32, offset_, job_.streams(to.f32_copy));
  }

  [[nodiscard]] bool has_row_bias() const {
    return job_.tensors.bias != nullptr && !job_.problem.full_bias;
  }

  void read_columns(const ColumnValues& from, float neutral, Buffer& to) const {
    if (from.scalar)
      return spread_parameter(from.data, from.dtype, neutral, {0, 1}, cols_, to.data());
    spread_parameter(from.data, from.dtype, neutral, {first_column_, first_column_ + cols_}, 1,
                     to.data());
  }

  void fold_columns(int output) {
    const NormOutput& of = job_.outputs.items[output];
    read_columns(of.gamma, 1, gains_[output]);
    read_columns(of.beta, 0, shifts_[output]);
    if (of.scale.data == nullptr && of.zero_point.data == nullptr) return;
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
  bool has_outputs_ = false;
  std::int64_t first_column_ = 0;
  std::int64_t cols_ = 0;
  std::int64_t parameter_step_ = 0;  // from one row to the next
  std::int64_t first_parameter_ = 0;
  std::int64_t offset_ = 0;
  std::int64_t rows_ = 0;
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
