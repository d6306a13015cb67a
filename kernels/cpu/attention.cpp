#include "kernels/cpu/attention.hpp"

#include <atomic>
#include <chrono>
#include <deque>

#include "kernels/attention_operator.hpp"
#include "kernels/cpu/bound_kernel.hpp"
#include "kernels/cpu/parallel.hpp"
#include "kernels/cpu/targets.hpp"

// Highway includes this file again for each target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/attention.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/cpu/attention_block-inl.hpp"
#include "kernels/cpu/attention_row-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

// Several blocks go through the keys together, so that each tile is read and widened once for all.
class Team {
 public:
  Team(const AttentionProblem& problem, const AttentionTensors& tensors, int64_t blocks)
      : problem_(problem),
        tensors_(tensors),
        k_(kTileKeys * problem.head_dim),
        v_(kTileKeys * problem.v_dim) {
    for (int64_t i = 0; i < blocks; ++i) blocks_.emplace_back(problem, tensors);
  }

  void run(int64_t head, int64_t first_row) {
    const int64_t count = std::min<int64_t>(
        std::ssize(blocks_), ceil_div(problem_.rows() - first_row, AttentionBlock::kRows));
    int64_t keys = 0;
    for (int64_t i = 0; i < count; ++i) {
      blocks_[i].start(head, first_row + i * AttentionBlock::kRows);
      keys = std::max(keys, blocks_[i].keys());
    }
    for (int64_t first = 0; first < keys; first += kTileKeys) {
      const int64_t length = std::min(kTileKeys, keys - first);
      const auto widen = [&](const void* tensor, int64_t size, FloatBuffer& to) {
        read_run(tensor, problem_.dtype, (head * problem_.keys + first) * size, length * size,
                 to.data());
      };
      widen(tensors_.k, problem_.head_dim, k_);
      widen(tensors_.v, problem_.v_dim, v_);
      for (int64_t i = 0; i < count; ++i) {
        if (first < blocks_[i].keys())
          blocks_[i].absorb(k_.data(), v_.data(), first,
                            std::min(length, blocks_[i].keys() - first));
      }
    }
    for (int64_t i = 0; i < count; ++i) blocks_[i].finish();
  }

 private:
  const AttentionProblem& problem_;
  const AttentionTensors& tensors_;
  FloatBuffer k_;
  FloatBuffer v_;
  std::deque<AttentionBlock> blocks_;
};

void run_blocks(const AttentionProblem& problem, const AttentionTensors& tensors) {
  constexpr int64_t kRows = AttentionBlock::kRows;
  constexpr double kFlopsOfAnElement = 32;  // in the time of one of a memory-bound operator
  const int threads = threads_for(std::llround(problem.flops() / kFlopsOfAnElement));
  const int64_t blocks = ceil_div(problem.rows(), kRows);
  const int64_t together = std::clamp<int64_t>(problem.heads() * blocks / (4 * int64_t{threads}), 1,
                                               std::min<int64_t>(blocks, 4));
  const int64_t teams = ceil_div(blocks, together);
  const int64_t tasks = problem.heads() * teams;
  std::atomic<int64_t> next = 0;
  parallel_ranges(tasks, threads, [&](Range) HWY_ATTR {
    Team team(problem, tensors, together);
    // The last rows first, as a causal rule gives them the most keys.
    for (int64_t task = next++; task < tasks; task = next++)
      team.run(task / teams, (teams - 1 - task % teams) * together * kRows);
  });
}

std::vector<AttentionRow> rows_through(const AttentionProblem& problem,
                                       const AttentionTensors& tensors, int64_t head, Range keys) {
  std::vector<AttentionRow> rows;
  rows.reserve(problem.rows());
  for (int64_t row = 0; row < problem.rows(); ++row) rows.emplace_back(problem, tensors, head, row);
  // A tile should stay in the first cache for all the rows.
  constexpr int64_t kTileBytes = 32768;
  const int64_t key_bytes = (problem.head_dim + problem.v_dim) * size_of(problem.dtype);
  const int64_t step = std::clamp<int64_t>(kTileBytes / key_bytes / 16 * 16, 16, kTileKeys);
  for (int64_t first = keys.begin; first < keys.end; first += step)
    AttentionRow::absorb(rows.data(), problem.rows(), {first, std::min(first + step, keys.end)});
  return rows;
}

// With few heads the keys are split too, by shape alone.
void run_rows(const AttentionProblem& problem, const AttentionTensors& tensors) {
  const int64_t keys = problem.visible_keys(problem.queries - 1);
  const int64_t splits = std::max<int64_t>(std::min(64 / problem.heads(), keys / 256), 1);
  std::vector<std::vector<AttentionRow>> parts(splits > 1 ? problem.heads() * splits : 0);
  parallel_ranges(problem.heads() * splits,
                  threads_for(problem.heads() * keys * (problem.head_dim + problem.v_dim)),
                  [&](Range tasks) HWY_ATTR {
                    for (int64_t task = tasks.begin; task < tasks.end; ++task) {
                      auto rows = rows_through(problem, tensors, task / splits,
                                               share_of(keys, splits, task % splits));
                      if (splits > 1) {
                        parts[task] = std::move(rows);
                        continue;
                      }
                      for (AttentionRow& row : rows) row.finish();
                    }
                  });
  for (int64_t first = 0; first < std::ssize(parts); first += splits) {
    for (int64_t row = 0; row < problem.rows(); ++row) {
      for (int64_t split = 1; split < splits; ++split)
        parts[first][row].join(parts[first + split][row]);
      parts[first][row].finish();
    }
  }
}

void run_attention(const AttentionProblem& problem, const AttentionTensors& tensors) {
  // Summing across lanes costs the same for any head, so only a wide one repays it for more rows.
  const int64_t few_rows = problem.head_dim >= 4 * kLanes ? kLanes / 2 : kLanes / 4;
  (problem.rows() <= few_rows ? run_rows : run_blocks)(problem, tensors);
}

double flops_per_us() {
  constexpr int64_t kDepth = 32;
  constexpr int64_t kRows = 6000;
  constexpr int64_t kWidth = kMostQueryVectors * kLanes;
  alignas(64) std::array<float, kDepth * kWidth> factors{};
  alignas(64) std::array<float, 8 * kWidth> results{};
  const volatile int64_t stride = 0;  // which the compiler must not know
  double best = 0;
  for (int run = 0; run < 20; ++run) {
    const auto start = std::chrono::steady_clock::now();
    multiply<kMostQueryVectors>({factors.data(), stride, 1}, kRows, factors.data(), kDepth + stride,
                                [&](int64_t row, int vector, Floats sum) OPBENCH_INLINED {
                                  put(sum, &results[row % 8 * kWidth + vector * kLanes]);
                                });
    const std::chrono::duration<double, std::micro> taken =
        std::chrono::steady_clock::now() - start;
    best = std::max(best, (2.0 * kRows * kDepth * kWidth + results[stride]) / taken.count());
  }
  return best;
}

}  // namespace
}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opbench::cpu {
namespace {

HWY_EXPORT(run_attention);
HWY_EXPORT(flops_per_us);

const Registration<Provider> registration(
    {"builtin",
     "cpu",
     {kAttentionOperator},
     make_implementation<BoundKernel<as_attention, attention_binding, attention>>});

}  // namespace

void attention(const AttentionProblem& problem, const AttentionTensors& tensors) {
  if (!problem.is_empty()) HWY_DYNAMIC_DISPATCH(run_attention)(problem, tensors);
}

double measure_flops_per_us() { return HWY_DYNAMIC_DISPATCH(flops_per_us)(); }

}  // namespace opbench::cpu
#endif
