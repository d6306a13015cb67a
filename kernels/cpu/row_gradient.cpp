// The rows are cut into a fixed number of parts. Each leaves its sums of dgamma and dbeta in the
// workspace, and those are added in order. A few long rows are one part, whose columns are shared.

#include "kernels/cpu/row_gradient.hpp"

#include <bit>

#include "kernels/cpu/bound_kernel.hpp"
#include "kernels/cpu/parallel.hpp"
#include "kernels/cpu/targets.hpp"
#include "kernels/row_gradient_operators.hpp"

// Highway includes this file again for each target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/row_gradient.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/cpu/gradient_rows-inl.hpp"
#include "kernels/cpu/row_sums-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kMostParts = 64;
constexpr int64_t kFewRows = 64;

// The workspace has gamma in f32, then two rows for each part.
struct GradientScratch {
  bool shares_columns;
  int64_t parts;  // a power of two, which most numbers of threads divide
  int64_t pitch;  // an odd number of cache lines, so that the rows fall on different sets
  float* gamma;

  GradientScratch(const RowGradientProblem& problem, void* workspace)
      : shares_columns(problem.rows <= kFewRows && problem.cols > kLongestShortRow),
        parts(shares_columns ? 1 : parts_for(problem)),
        pitch(round_up(problem.cols, 16) | 16),
        gamma(static_cast<float*>(workspace)) {}

  [[nodiscard]] float* sums(int64_t part, int which) const {
    return gamma + (1 + 2 * part + which) * pitch;
  }
  [[nodiscard]] GradientTables tables(int64_t part) const {
    return {gamma, sums(part, 0), sums(part, 1)};
  }

 private:
  // A part's sums cost as much as a few rows, so more than usual threads need must have many.
  static int64_t parts_for(const RowGradientProblem& problem) {
    const int64_t by_rows = std::max(std::min<int64_t>(problem.rows / 8, 16), problem.rows / 32);
    const int64_t wanted = std::min(by_rows, problem.rows * problem.cols / 12288);
    return std::bit_floor(static_cast<unsigned>(std::clamp<int64_t>(wanted, 1, kMostParts)));
  }
};

using Rows = GradientRows<TableColumns::shared>;

void share_rows(const RowGradientProblem& problem, const RowGradientTensors& tensors,
                const GradientScratch& scratch) {
  read_run(tensors.gamma, problem.parameter_dtype, 0, problem.cols, scratch.gamma);
  parallel_ranges(scratch.parts, threads_for(problem.rows * problem.cols),
                  [&](Range parts) HWY_ATTR {
                    for (int64_t part = parts.begin; part < parts.end; ++part) {
                      const Rows work(problem, tensors, scratch.tables(part));
                      work.clear_sums({0, problem.cols});
                      work.take_rows(share_of(problem.rows, scratch.parts, part));
                    }
                  });
}

void share_columns(const RowGradientProblem& problem, const RowGradientTensors& tensors,
                   const GradientScratch& scratch) {
  constexpr int64_t kStrips = 32;
  const int64_t pieces = ceil_div(problem.cols, kGradientPiece);
  const int64_t strips = std::min(kStrips, pieces);
  const auto for_each_strip = [&](const auto& visit) HWY_ATTR {
    parallel_ranges(strips, threads_for(problem.rows * problem.cols), [&](Range range) HWY_ATTR {
      const Rows work(problem, tensors, scratch.tables(0));
      for (int64_t strip = range.begin; strip < range.end; ++strip) {
        const Range own = share_of(pieces, strips, strip);
        visit(work, strip,
              Range{own.begin * kGradientPiece, std::min(own.end * kGradientPiece, problem.cols)});
      }
    });
  };
  std::array<std::array<RowSums, kFewRows>, kStrips> sums;
  for_each_strip([&](const Rows& work, int64_t strip, Range columns) HWY_ATTR {
    read_run(tensors.gamma, problem.parameter_dtype, columns.begin, columns.size(),
             scratch.gamma + columns.begin);
    work.clear_sums(columns);
    for (int64_t row = 0; row < problem.rows; ++row)
      sums[strip][row] = work.measure_long_row({row, columns});
  });
  for (int64_t strip = 1; strip < strips; ++strip) {
    for (int64_t row = 0; row < problem.rows; ++row) sums[0][row].add(sums[strip][row]);
  }
  for_each_strip([&](const Rows& work, int64_t, Range columns) HWY_ATTR {
    for (int64_t row = 0; row < problem.rows; ++row)
      work.finish_long_row({row, columns}, sums[0][row]);
  });
}

void run_gradient(const RowGradientProblem& problem, const RowGradientTensors& tensors,
                  void* workspace) {
  const GradientScratch scratch(problem, workspace);
  (scratch.shares_columns ? share_columns : share_rows)(problem, tensors, scratch);
  for (const int which : {0, 1}) {
    sum_rows({scratch.sums(0, which), scratch.parts, problem.cols, 2 * scratch.pitch},
             which == 0 ? tensors.dgamma : tensors.dbeta);
  }
}

std::size_t scratch_bytes(const RowGradientProblem& problem) {
  const GradientScratch scratch(problem, nullptr);
  return (1 + 2 * scratch.parts) * scratch.pitch * sizeof(float);
}

}  // namespace
}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opbench::cpu {
namespace {

HWY_EXPORT(run_gradient);
HWY_EXPORT(scratch_bytes);

using BuiltinRowGradient =
    BoundKernel<as_row_gradient, row_gradient_binding, row_gradient, row_gradient_workspace_bytes>;

const Registration<Provider> registration({"builtin", "cpu", names_in(row_gradient_operators()),
                                           make_implementation<BuiltinRowGradient>});

}  // namespace

std::size_t row_gradient_workspace_bytes(const RowGradientProblem& problem) {
  return HWY_DYNAMIC_DISPATCH(scratch_bytes)(problem);
}

void row_gradient(const RowGradientProblem& problem, const RowGradientTensors& tensors,
                  void* workspace) {
  HWY_DYNAMIC_DISPATCH(run_gradient)(problem, tensors, workspace);
}

}  // namespace opbench::cpu
#endif
