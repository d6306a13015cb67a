// Rows are widened to f32 a tile at a time, so that every step between reading and writing is the
// same for all dtypes and works in the cache. A tile is several short rows, or a piece of a long
// one.

#include "kernels/cpu/row_norm.hpp"

#include <bit>
#include <cmath>

#include "kernels/cpu/bound_kernel.hpp"
#include "kernels/cpu/parallel.hpp"
#include "kernels/cpu/targets.hpp"
#include "kernels/norm_outputs.hpp"
#include "kernels/row_norm_operators.hpp"

// Highway includes this file again for each target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/row_norm.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/cpu/norm_tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

void normalise_short_rows(const NormJob& job, Range rows) {
  NormTile tile(job);
  tile.use_columns({0, job.problem.cols});
  tile.normalise(rows);
}

// Long rows go a batch at a time, so that the gains and shifts of a piece serve several rows. A row
// is cut into the same parts whoever works on them, so the bits do not depend on the threads.
class LongRows {
 public:
  static constexpr int64_t kBatch = 8;

  LongRows(const NormJob& job, Range rows, int threads)
      : job_(job),
        rows_(rows),
        threads_(threads),
        piece_(job.problem.dtype == Dtype::f32 && job.tensors.codes[0].q == nullptr ? kShortPiece
                                                                                    : kUsualTile),
        pieces_(ceil_div(job.problem.cols, piece_)),
        parts_(std::min(kMostParts, pieces_)) {}

  void normalise() {
    Parts<RunningMoments<double>> moments{};
    void* const kept = place_to_keep_sums();
    pass(false, kept, [&](NormTile& tile, int64_t row, int64_t part) HWY_ATTR {
      moments[row][part].join(tile.moments());
    });
    if (kept != nullptr) {
      job_.tensors.x = kept;
      job_.tensors.addend = job_.tensors.bias = job_.tensors.sum = nullptr;
    }
    for (int64_t row = 0; row < size(); ++row) {
      for (int64_t part = 1; part < parts_; ++part) moments[row][0].join(moments[row][part]);
      statistics_.mean[row] = static_cast<float>(moments[row][0].mean);
      statistics_.squares[row] = static_cast<float>(moments[row][0].squares);
    }
    job_.conclude(statistics_, rows_);
    if (job_.is_plain()) return write_plain_rows();
    for (int output = 0; output < job_.outputs.count; ++output) {
      if (job_.is_dynamic(output)) find_largest(output);
    }
    pass(true, job_.tensors.sum,
         [&](NormTile& tile, int64_t row, int64_t) HWY_ATTR { tile.write(statistics_, row); });
  }

 private:
  static constexpr int64_t kMostParts = 64;
  // Where memory sets the pace, the tensors take such short turns that their prefetches overlap.
  static constexpr int64_t kShortPiece = 256;
  template <class T>
  using Parts = std::array<std::array<T, kMostParts>, kBatch>;

  [[nodiscard]] int64_t size() const { return rows_.size(); }

  // In f32 an output can hold them exactly, and later passes then read one tensor for three.
  [[nodiscard]] void* place_to_keep_sums() const {
    const RowNormTensors& tensors = job_.tensors;
    if (job_.problem.dtype != Dtype::f32 || tensors.addend == nullptr) return nullptr;
    return tensors.sum != nullptr ? tensors.sum : tensors.y;
  }

  template <class Visit>
  void pass(bool needs_outputs, void* sums_to, const Visit& visit) const {
    parallel_ranges(parts_, threads_, [&](Range parts) HWY_ATTR {
      NormTile tile(job_);
      for (int64_t part = parts.begin; part < parts.end; ++part) {
        const Range pieces = share_of(pieces_, parts_, part);
        for (int64_t piece = pieces.begin; piece < pieces.end; ++piece) {
          tile.use_columns({piece * piece_, std::min(job_.problem.cols, (piece + 1) * piece_)},
                           needs_outputs);
          for (int64_t row = 0; row < size(); ++row) {
            tile.read(rows_.begin + row, 1, sums_to);
            visit(tile, row, part);
          }
        }
      }
    });
  }

  // Straight from the tensors, so that reading and writing overlap.
  void write_plain_rows() const {
    parallel_ranges(pieces_, threads_, [&](Range pieces) HWY_ATTR {
      const Range columns{pieces.begin * piece_, std::min(pieces.end * piece_, job_.problem.cols)};
      for (int64_t row = 0; row < size(); ++row) write_plain_row(row, columns);
    });
  }

  HWY_NOINLINE void write_plain_row(int64_t row, Range columns) const {
    const RowNormTensors& tensors = job_.tensors;
    const int64_t offset = (rows_.begin + row) * job_.problem.cols + columns.begin;
    with_float_storage(job_.problem.dtype, [&]<class Storage>(Storage) OPBENCH_INLINED {
      const auto shifts = [beta = tensors.beta, columns](int64_t i,
                                                         int64_t available) OPBENCH_INLINED {
        return beta == nullptr ? splat(0) : Cursor<Storage>(beta, columns.begin)(i, available);
      };
      const Normalised<Cursor<Storage>, decltype(shifts)> results{{tensors.x, offset},
                                                                  {tensors.gamma, columns.begin},
                                                                  shifts,
                                                                  statistics_.mean[row],
                                                                  statistics_.rstd[row]};
      const auto y =
          Cursor<Storage>(tensors.y, offset).streaming_if(job_.streams(tensors.y), columns.size());
      for_each_vector(columns.size(), [&](int64_t i, int64_t available) OPBENCH_INLINED {
        y.write(results(i, available), i, available);
      });
    });
  }

  // By their bits, which puts NaN on top.
  void find_largest(int output) {
    Parts<std::int32_t> largest{};
    pass(true, nullptr, [&](NormTile& tile, int64_t row, int64_t part) HWY_ATTR {
      RowValues of_piece;
      tile.find_largest(statistics_, row, output, of_piece);
      largest[row][part] = std::max(largest[row][part], std::bit_cast<std::int32_t>(of_piece[0]));
    });
    for (int64_t row = 0; row < size(); ++row)
      statistics_.largest[output][row] = std::bit_cast<float>(std::ranges::max(largest[row]));
    job_.write_row_scales(statistics_, output, rows_);
  }

  NormJob job_;
  Range rows_;
  int threads_;
  int64_t piece_;
  int64_t pieces_;
  int64_t parts_;
  RowStatistics statistics_;
};

void run_row_norm(const RowNormProblem& problem, const RowNormTensors& tensors) {
  if (problem.rows == 0) return;
  const NormJob job{problem, tensors, NormOutputs(problem, tensors)};
  const int threads = threads_for(problem.rows * problem.cols);
  const bool is_short = problem.cols <= kLargestTile;
  // Whole rows stream so much better that only a great imbalance is worse.
  const bool shares_rows = !is_short && 2 * round_up(problem.rows, threads) > 3 * problem.rows;
  parallel_ranges(problem.rows, shares_rows ? 1 : threads, [&](Range rows) HWY_ATTR {
    if (is_short) return normalise_short_rows(job, rows);
    // The second pass should find a batch in this core's cache, but widening the parameters for
    // each row costs more, and so does folding scales.
    constexpr int64_t kCachedElements = 16384;
    const int64_t least = problem.dtype == Dtype::f32 ? 1 : LongRows::kBatch / 2;
    const int64_t batch =
        shares_rows || tensors.codes[0].q != nullptr
            ? LongRows::kBatch
            : std::clamp<int64_t>(kCachedElements / problem.cols, least, LongRows::kBatch);
    for (int64_t first = rows.begin; first < rows.end; first += batch)
      LongRows(job, {first, std::min(rows.end, first + batch)}, shares_rows ? threads : 1)
          .normalise();
  });
}

}  // namespace
}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opbench::cpu {
namespace {

HWY_EXPORT(run_row_norm);

using BuiltinRowNorm = BoundKernel<as_row_norm, row_norm_binding, row_norm>;

const Registration<Provider> registration({"builtin", "cpu", row_norm_names(),
                                           make_implementation<BuiltinRowNorm>});

}  // namespace

void row_norm(const RowNormProblem& problem, const RowNormTensors& tensors) {
  HWY_DYNAMIC_DISPATCH(run_row_norm)(problem, tensors);
}

}  // namespace opbench::cpu
#endif
