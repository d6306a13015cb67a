// Compiled once for each Highway target, hence the toggling guard.
#if defined(OPBENCH_CPU_ROW_SUMS) == defined(HWY_TARGET_TOGGLE)
#ifdef OPBENCH_CPU_ROW_SUMS
#undef OPBENCH_CPU_ROW_SUMS
#else
#define OPBENCH_CPU_ROW_SUMS
#endif

#include "kernels/arithmetic.hpp"
#include "kernels/cpu/parallel.hpp"
#include "kernels/cpu/untyped-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {

struct PartialRows {
  const float* first;
  std::int64_t count;
  std::int64_t width;
  std::int64_t pitch;
};

// Adds them up in order. Does nothing if `to` is null.
inline void sum_rows(const PartialRows& rows, float* to) {
  if (to == nullptr) return;
  constexpr std::int64_t kPiece = 256;
  parallel_ranges(ceil_div(rows.width, kPiece), threads_for(rows.count * rows.width / 2),
                  [&](Range pieces) HWY_ATTR {
                    alignas(64) std::array<float, kPiece> sums;
                    for (std::int64_t at = pieces.begin * kPiece; at < pieces.end * kPiece;
                         at += kPiece) {
                      const std::int64_t width = std::min(kPiece, rows.width - at);
                      read_run(rows.first, Dtype::f32, at, width, sums.data());
                      for (std::int64_t row = 1; row < rows.count; ++row)
                        add_run(rows.first, Dtype::f32, row * rows.pitch + at, width, sums.data());
                      write_run(sums.data(), width, to, Dtype::f32, at);
                    }
                  });
}

}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
