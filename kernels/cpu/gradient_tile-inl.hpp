// Compiled once for each Highway target, hence the toggling guard.
#if defined(OPBENCH_CPU_GRADIENT_TILE) == defined(HWY_TARGET_TOGGLE)
#ifdef OPBENCH_CPU_GRADIENT_TILE
#undef OPBENCH_CPU_GRADIENT_TILE
#else
#define OPBENCH_CPU_GRADIENT_TILE
#endif

// The steps of a row norm's gradient on one tile.

#include "kernels/cpu/moments-inl.hpp"
#include "kernels/range.hpp"
#include "kernels/row_gradient.hpp"

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {

using std::int64_t;

inline constexpr int64_t kUsualGradientTile = 1024;  // elements that are widened at a time
inline constexpr int64_t kLargestGradientTile = 4096;
inline constexpr int64_t kMostGradientRows = 64;
inline constexpr int64_t kMostParts = 64;
inline constexpr int64_t kFewRows = 64;

// The workspace has gamma in f32, then two rows for each part.
struct GradientScratch {
  bool shares_columns;
  int64_t parts;
  int64_t pitch;
  float* gamma;

  GradientScratch(const RowGradientProblem& problem, void* workspace)
      : shares_columns(problem.rows <= kFewRows && problem.cols > kLargestGradientTile),
        parts(shares_columns ? 1
                             : std::clamp<int64_t>(
                                   std::min(problem.rows / 8, problem.rows * problem.cols / 16384),
                                   1, kMostParts)),
        pitch(round_up(problem.cols, 16)),
        gamma(static_cast<float*>(workspace)) {}

  [[nodiscard]] float* sums(int64_t part, int which) const {
    return gamma + (1 + 2 * part + which) * pitch;
  }
};

// Of u = dy * gamma, and of u * h.
struct RowSums {
  double of_u = 0;
  double of_products = 0;

  void add(const RowSums& more) { *this = {of_u + more.of_u, of_products + more.of_products}; }
};

// Some whole rows, or some columns of one.
class GradientTile {
 public:
  GradientTile(const RowGradientProblem& problem, const RowGradientTensors& tensors,
               const GradientScratch& scratch, int64_t part)
      : problem_(problem),
        tensors_(tensors),
        gamma_(scratch.gamma),
        dgamma_(scratch.sums(part, 0)),
        dbeta_(scratch.sums(part, 1)) {}

  void clear_sums(Range columns) const {
    for (float* sums : {dgamma_, dbeta_}) spread(0, sums + columns.begin, columns.size());
  }

  void take_short_rows(Range rows) {
    const int64_t at_once =
        std::clamp<int64_t>(kUsualGradientTile / problem_.cols, 1, kMostGradientRows);
    for (int64_t first = rows.begin; first < rows.end; first += at_once) {
      const int64_t count = std::min(at_once, rows.end - first);
      read(first, count, {0, problem_.cols});
      for (int64_t i = 0; i < count; ++i) sums_[i] = measure(i);
      for (int64_t i = 0; i < count; ++i) compute(i, sums_[i]);
      write();
    }
  }

  RowSums measure_long_row(int64_t row, Range columns) {
    RowSums sums;
    for_each_piece(row, columns, [&]() HWY_ATTR { sums.add(measure(0)); });
    return sums;
  }

  void finish_long_row(int64_t row, Range columns, const RowSums& sums) {
    for_each_piece(row, columns, [&]() HWY_ATTR {
      compute(0, sums);
      write();
    });
  }

 private:
  using Buffer = std::array<float, kLargestGradientTile + 80>;

  template <class Visit>
  void for_each_piece(int64_t row, Range columns, const Visit& visit) {
    for (int64_t first = columns.begin; first < columns.end; first += kUsualGradientTile) {
      read(row, 1, {first, std::min(first + kUsualGradientTile, columns.end)});
      visit();
    }
  }

  void read(int64_t first_row, int64_t rows, Range columns) {
    first_row_ = first_row;
    first_column_ = columns.begin;
    cols_ = columns.size();
    offset_ = first_row * problem_.cols + first_column_;
    count_ = rows * cols_;
    read_run(tensors_.dy, problem_.dtype, offset_, count_, dy_.data());
    read_run(tensors_.x, problem_.dtype, offset_, count_, s_.data());
    if (tensors_.addend != nullptr)
      add_run(tensors_.addend, problem_.dtype, offset_, count_, problem_.alpha, s_.data());
  }

  // Calls visit(i, dy, h, u) for each vector of one of the tile's rows.
  template <class Visit>
  HWY_INLINE void for_each_term(int64_t row, const Visit& visit) const {
    const Floats mean = splat(tensors_.mean == nullptr ? 0 : tensors_.mean[first_row_ + row]);
    const Floats rstd = splat(tensors_.rstd[first_row_ + row]);
    const float* dy = &dy_[row * cols_];
    const float* s = &s_[row * cols_];
    const float* gamma = gamma_ + first_column_;
    for_each_vector(cols_, [&](int64_t i, int64_t available) OPBENCH_INLINED {
      const auto used = [&](Floats values) OPBENCH_INLINED {
        return available == kLanes ? values
                                   : hn::IfThenElseZero(hn::FirstN(kFloats, available), values);
      };
      const Floats term = used(get(dy + i));
      visit(i, term, used(hn::Mul(hn::Sub(get(s + i), mean), rstd)), hn::Mul(term, get(gamma + i)));
    });
  }

  // Also adds to dgamma and dbeta.
  HWY_INLINE RowSums measure(int64_t row) {
    float* dgamma = dgamma_ + first_column_;
    float* dbeta = dbeta_ + first_column_;
    Floats of_u = splat(0);
    Floats of_products = splat(0);
    for_each_term(row, [&](int64_t i, Floats dy, Floats h, Floats u) OPBENCH_INLINED {
      put(hn::MulAdd(dy, h, get(dgamma + i)), dgamma + i);
      put(add(dy, get(dbeta + i)), dbeta + i);
      of_u = add(of_u, u);
      of_products = add(of_products, hn::Mul(u, h));
    });
    return {tensors_.mean == nullptr ? 0 : sum_of_lanes(of_u), sum_of_lanes(of_products)};
  }

  // A row's last vector spills into the next row's place, so rows must be taken in rising order.
  HWY_INLINE void compute(int64_t row, const RowSums& sums) {
    const float rstd = tensors_.rstd[first_row_ + row];
    const Floats level = splat(static_cast<float>(-sums.of_u * rstd * share_));
    const Floats slope = splat(static_cast<float>(-sums.of_products * rstd * share_));
    float* ds = &ds_[row * cols_];
    for_each_term(row, [&](int64_t i, Floats, Floats h, Floats u) OPBENCH_INLINED {
      put(hn::MulAdd(u, splat(rstd), hn::MulAdd(h, slope, level)), ds + i);
    });
  }

  void write() {
    write_run(ds_.data(), count_, tensors_.daddend, problem_.dtype, offset_);
    if (tensors_.dsum != nullptr) {
      add_run(tensors_.dsum, problem_.dtype, offset_, count_, problem_.alpha, ds_.data());
    } else if (tensors_.addend != nullptr) {
      for (int64_t i = 0; i < count_; i += kLanes)
        put(hn::Mul(get(&ds_[i]), splat(problem_.alpha)), &ds_[i]);
    }
    write_run(ds_.data(), count_, tensors_.dx, problem_.dtype, offset_);
  }

  const RowGradientProblem& problem_;
  const RowGradientTensors& tensors_;
  const float* gamma_;
  float* dgamma_;
  float* dbeta_;
  double share_ = 1 / static_cast<double>(problem_.cols);
  int64_t first_row_ = 0;
  int64_t first_column_ = 0;
  int64_t cols_ = 0;
  int64_t offset_ = 0;
  int64_t count_ = 0;
  std::array<RowSums, kMostGradientRows> sums_;
  alignas(64) Buffer dy_;
  Buffer s_;
  Buffer ds_;
};

}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
