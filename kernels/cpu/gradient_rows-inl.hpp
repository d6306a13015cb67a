// Compiled once for each Highway target, hence the toggling guard.
#if defined(OPBENCH_CPU_GRADIENT_ROWS) == defined(HWY_TARGET_TOGGLE)
#ifdef OPBENCH_CPU_GRADIENT_ROWS
#undef OPBENCH_CPU_GRADIENT_ROWS
#else
#define OPBENCH_CPU_GRADIENT_ROWS
#endif

// The two passes of a row norm's gradient. Both read the tensors themselves, which the second finds
// in the cache.

#include "kernels/cpu/across-inl.hpp"
#include "kernels/cpu/moments-inl.hpp"
#include "kernels/range.hpp"
#include "kernels/row_gradient.hpp"

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {

using std::int64_t;

inline constexpr int64_t kGradientPiece = 1024;  // of a long row, whose sums go on in f64
inline constexpr int64_t kLongestShortRow = 4096;

// In f32, with room for whole vectors.
struct GradientTables {
  const float* gamma;
  float* dgamma;
  float* dbeta;
};

// Of u = dy * gamma, and of u * h.
struct RowSums {
  double of_u = 0;
  double of_products = 0;

  void add(const RowSums& more) { *this = {of_u + more.of_u, of_products + more.of_products}; }
};

// Its last vector may spill up to `reach` from its start, so runs must be taken in rising order.
struct GradientRun {
  int64_t row;
  Range columns;
  int64_t in_tables = 0;  // of the row's first column
  int64_t reach = columns.size();
};

// What both passes need, to be kept in local variables: a vector's store could change any other.
template <class Storage>
struct GradientPasses {
  struct Term {
    Floats dy;
    Floats h;
    Floats u;
  };

  RowGradientTensors tensors;
  int64_t cols;
  float alpha;
  GradientTables tables;
  int64_t ahead;
  bool streams;

  [[nodiscard]] HWY_INLINE Cursor<Storage> out(void* tensor) const {
    return in(tensor).streaming_if(streams, cols);
  }
  [[nodiscard]] HWY_INLINE Cursor<Storage> in(const void* tensor) const {
    return {tensor, 0, ahead};
  }

  // Calls visit(place in the tables, offset, reach, term) for each vector.
  template <class Visit>
  HWY_INLINE void for_each_term(const GradientRun& run, const Visit& visit) const {
    const Floats mean = splat(tensors.mean == nullptr ? 0 : tensors.mean[run.row]);
    const Floats rstd = splat(tensors.rstd[run.row]);
    for_each_vector(run.columns.size(), [&](int64_t i, int64_t available) OPBENCH_INLINED {
      const int64_t column = run.in_tables + run.columns.begin + i;
      const int64_t at = run.row * cols + run.columns.begin + i;
      const int64_t reach = available == kLanes ? kLanes : run.reach - i;
      Floats s = in(tensors.x)(at, reach);
      if (tensors.addend != nullptr) s = hn::MulAdd(s, splat(alpha), in(tensors.addend)(at, reach));
      const Floats dy = first_lanes(in(tensors.dy)(at, reach), available);
      const Floats h = first_lanes(hn::Mul(hn::Sub(s, mean), rstd), available);
      const Floats u = first_lanes(hn::Mul(dy, get(tables.gamma + column)), available);
      visit(column, at, reach, Term{dy, h, u});
    });
  }

  // Gives RowSums lane by lane, and adds to dgamma and dbeta.
  [[nodiscard]] HWY_INLINE std::array<Floats, 2> measure(const GradientRun& run) const {
    Floats of_u = splat(0);
    Floats of_products = splat(0);
    for_each_term(run, [&](int64_t column, int64_t, int64_t, const Term& term) OPBENCH_INLINED {
      put(hn::MulAdd(term.dy, term.h, get(tables.dgamma + column)), tables.dgamma + column);
      if (tensors.dbeta != nullptr)
        put(add(term.dy, get(tables.dbeta + column)), tables.dbeta + column);
      of_u = add(of_u, term.u);
      of_products = hn::MulAdd(term.u, term.h, of_products);
    });
    return {tensors.mean == nullptr ? splat(0) : of_u, of_products};
  }

  HWY_INLINE void finish(const GradientRun& run, float of_u, float of_products) const {
    const Floats rstd = splat(tensors.rstd[run.row]);
    const Floats share = splat(-1 / static_cast<float>(cols));
    const Floats level = hn::Mul(splat(of_u), share);
    const Floats slope = hn::Mul(splat(of_products), share);
    const Cursor<Storage> dx = out(tensors.dx);
    const Cursor<Storage> daddend = out(tensors.daddend);
    for_each_term(run, [&](int64_t, int64_t at, int64_t reach, const Term& term) OPBENCH_INLINED {
      Floats ds = hn::Mul(add(term.u, hn::MulAdd(term.h, slope, level)), rstd);
      if (tensors.addend != nullptr) {
        if (tensors.daddend != nullptr) daddend.write(ds, at, reach);
        ds = hn::MulAdd(ds, splat(alpha),
                        tensors.dsum == nullptr ? splat(0) : in(tensors.dsum)(at, reach));
      }
      if (tensors.dx != nullptr) dx.write(ds, at, reach);
    });
  }
};

// Whether the rows that are taken together all have the tables' first columns, or one after another
// have their own.
enum class TableColumns : std::uint8_t { shared, own };

// One thread's work with one set of tables.
template <TableColumns Layout>
class GradientRows {
 public:
  GradientRows(const RowGradientProblem& problem, const RowGradientTensors& tensors,
               const GradientTables& tables)
      : problem_(problem), tensors_(tensors), tables_(tables) {}

  void clear_sums(Range columns) const {
    for (float* sums : {tables_.dgamma, tables_.dbeta})
      spread(0, sums + columns.begin, columns.size());
  }

  void take_rows(Range rows) const {
    if (problem_.cols <= kLongestShortRow) return take_short_rows(rows);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const GradientRun whole{row, {0, problem_.cols}, in_tables(row - rows.begin, problem_.cols)};
      finish_long_row(whole, measure_long_row(whole));
    }
  }

  [[nodiscard]] HWY_NOINLINE RowSums measure_long_row(const GradientRun run) const {
    RowSums sums;
    with_passes(kUsualLookahead, [&](const auto& passes) OPBENCH_INLINED {
      for (int64_t first = run.columns.begin; first < run.columns.end; first += kGradientPiece) {
        const Range piece{first, std::min(first + kGradientPiece, run.columns.end)};
        const auto lanes = passes.measure({run.row, piece, run.in_tables});
        sums.add({sum_of_lanes(lanes[0]), sum_of_lanes(lanes[1])});
      }
    });
    return sums;
  }

  HWY_NOINLINE void finish_long_row(const GradientRun run, const RowSums& sums) const {
    with_passes(kUsualLookahead, [&](const auto& passes) OPBENCH_INLINED {
      passes.finish(run, static_cast<float>(sums.of_u), static_cast<float>(sums.of_products));
    });
  }

 private:
  static int64_t in_tables(int64_t row, int64_t cols) {
    return Layout == TableColumns::own ? row * cols : 0;
  }

  HWY_NOINLINE void take_short_rows(Range rows) const {
    const int64_t cols = problem_.cols;
    const int64_t at_once = std::clamp<int64_t>(2 * kGradientPiece / cols, 1, kLanes);
    // The second pass fetches what the next first one needs.
    const int64_t ahead = std::max(kUsualLookahead, at_once * cols * size_of(problem_.dtype));
    with_passes(ahead, [&](const auto& passes) OPBENCH_INLINED {
      for (int64_t first = rows.begin; first < rows.end; first += at_once) {
        const int64_t count = std::min(at_once, rows.end - first);
        const auto run = [&](int64_t i) {
          return GradientRun{first + i,
                             {0, cols},
                             in_tables(first + i - rows.begin, cols),
                             (rows.end - first - i) * cols};
        };
        std::array<VectorArray<kLanes>, 2> sums;
        for (int64_t i = 0; i < count; ++i) {
          const std::array<Floats, 2> lanes = passes.measure(run(i));
          for (const int which : {0, 1}) sums[which].set(i, lanes[which]);
        }
        for (auto& each : sums) each.set(0, combine_each<add>(each, 0, count));
        for (int64_t i = 0; i < count; ++i)
          passes.finish(run(i), sums[0].lanes[i], sums[1].lanes[i]);
      }
    });
  }

  template <class Visit>
  HWY_INLINE void with_passes(int64_t ahead, const Visit& visit) const {
    with_float_storage(problem_.dtype, [&]<class Storage>(Storage) OPBENCH_INLINED {
      visit(GradientPasses<Storage>{
          tensors_, problem_.cols, problem_.alpha, tables_, ahead,
          is_worth_streaming(problem_.rows * problem_.cols, problem_.dtype)});
    });
  }

  const RowGradientProblem& problem_;
  const RowGradientTensors& tensors_;
  GradientTables tables_;
};

}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
