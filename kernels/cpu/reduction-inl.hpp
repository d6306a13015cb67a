// Compiled once for each Highway target, hence the toggling guard.
#if defined(OPBENCH_CPU_REDUCTION) == defined(HWY_TARGET_TOGGLE)
#ifdef OPBENCH_CPU_REDUCTION
#undef OPBENCH_CPU_REDUCTION
#else
#define OPBENCH_CPU_REDUCTION
#endif

#include <algorithm>
#include <cstddef>
#include <span>

#include "kernels/cpu/parallel.hpp"
#include "kernels/cpu/tile_passes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {

// The statistics of some of a long panel's tiles, lane by lane. Sums are f64, as a slice may have
// millions of tiles.
struct PartialStatistics {
  std::array<float, kMaxLongPanelLanes> pivots;
  std::array<double, kMaxLongPanelLanes> sums;
};

inline constexpr std::int64_t kMaxPartials = 256;

// Among how many threads each panel may be split.
inline std::int64_t max_panel_parts(const Tiling& tiling) {
  return std::clamp<std::int64_t>(kMaxPartials / tiling.panels, 1, tiling.panel_tiles);
}

inline std::size_t reduction_workspace_bytes(const AxisView& view) {
  const Tiling tiling(view, kLanes);
  const std::int64_t parts = max_panel_parts(tiling);
  return parts == 1 ? 0 : tiling.panels * parts * sizeof(PartialStatistics);
}

// Reduces every slice of x to a statistic, and writes y from the two. Panels that fit in one tile
// are read once. Longer ones are read twice, and split among threads when there are few of them.
template <class Storage, class Statistic, class Epilogue>
class Reduction {
 public:
  Reduction(const Tiling& tiling, const void* x, void* y)
      : tiling_(tiling), x_(static_cast<const Element*>(x)), y_(static_cast<Element*>(y)) {}

  void run(void* workspace) const {
    const int threads = threads_for(tiling_.view.elements());
    const bool balanced = tiling_.panels % threads == 0 || tiling_.panels / threads >= 8;
    const std::int64_t parts =
        balanced ? 1 : std::min<std::int64_t>(threads, max_panel_parts(tiling_));
    if (parts > 1) {
      run_split_panels(threads, parts, static_cast<PartialStatistics*>(workspace));
      return;
    }
    parallel_ranges(tiling_.panels, threads, [this](Range panels) HWY_ATTR {
      Passes passes(tiling_, x_, y_);
      if (tiling_.panel_tiles == 1) {
        run_short_panels(passes, panels);
      } else {
        run_long_panels(passes, panels);
      }
    });
  }

 private:
  using Element = typename Storage::Element;
  using Passes = TilePasses<Storage, Statistic, Epilogue>;

  void run_short_panels(Passes& passes, Range panels) const {
    Tile tile = tiling_.tile(panels.begin, 0);
    for (std::int64_t panel = panels.begin; panel < panels.end; ++panel) {
      const Tile next = panel + 1 < panels.end ? tiling_.tile(panel + 1, 0) : Tile{};
      passes.reset_pivots(tile.strips);
      passes.load(tile);
      passes.sum_terms(tile, {x_, tiling_, next}, {y_, tiling_, tile});
      passes.fold_and_finish_sums(tile.strips);
      passes.store(tile);
      tile = next;
    }
  }

  void run_long_panels(Passes& passes, Range panels) const {
    const Range tiles{0, tiling_.panel_tiles};
    PartialStatistics whole;
    for (std::int64_t panel = panels.begin; panel < panels.end; ++panel) {
      measure(passes, panel, tiles, whole);
      write(passes, panel, tiles, {&whole, 1});
    }
  }

  void run_split_panels(int threads, std::int64_t parts, PartialStatistics* partials) const {
    const auto for_each_part = [&](const auto& work) HWY_ATTR {
      parallel_ranges(tiling_.panels * parts, threads, [&](Range jobs) HWY_ATTR {
        Passes passes(tiling_, x_, y_);
        for (std::int64_t job = jobs.begin; job < jobs.end; ++job) {
          work(passes, job / parts, job % parts, share_of(tiling_.panel_tiles, parts, job % parts));
        }
      });
    };
    for_each_part([&](Passes& passes, std::int64_t panel, std::int64_t part, Range tiles)
                      HWY_ATTR { measure(passes, panel, tiles, partials[panel * parts + part]); });
    for_each_part([&](Passes& passes, std::int64_t panel, std::int64_t, Range tiles) HWY_ATTR {
      write(passes, panel, tiles, {partials + panel * parts, static_cast<std::size_t>(parts)});
    });
  }

  // Calls visit(tile, next), where `next` is empty at the end.
  template <class Visit>
  void for_each_tile(std::int64_t panel, Range tiles, const Visit& visit) const {
    Tile tile = tiling_.tile(panel, tiles.begin);
    for (std::int64_t index = tiles.begin; index < tiles.end; ++index) {
      const Tile next = index + 1 < tiles.end ? tiling_.tile(panel, index + 1) : Tile{};
      visit(tile, next);
      tile = next;
    }
  }

  // Pivots carry over from tile to tile, so the running sums seldom need rebasing.
  HWY_NOINLINE void measure(Passes& passes, std::int64_t panel, Range tiles,
                            PartialStatistics& partial) const {
    const std::int64_t strips = tiling_.tile(panel, 0).strips;
    std::fill_n(partial.pivots.begin(), strips * kLanes, Statistic::kInitialPivot);
    std::fill_n(partial.sums.begin(), strips * kLanes, 0.0);
    passes.reset_pivots(strips);
    for_each_tile(panel, tiles, [&](const Tile& tile, const Tile& next) HWY_ATTR {
      passes.load(tile);
      passes.sum_terms(tile, {x_, tiling_, next}, {});
      passes.fold_sums(strips);
      for (std::int64_t lane = 0; lane < strips * kLanes; ++lane) {
        const float pivot = passes.pivots().lanes[lane];
        partial.sums[lane] = Statistic::rebase(partial.sums[lane], partial.pivots[lane], pivot) +
                             passes.sums().lanes[lane];
        partial.pivots[lane] = pivot;
      }
    });
  }

  static void merge(Passes& passes, std::int64_t strips,
                    std::span<const PartialStatistics> partials) {
    passes.reset_pivots(strips);
    for (const PartialStatistics& partial : partials) {
      for (std::int64_t strip = 0; strip < strips; ++strip) {
        const Floats pivot = hn::LoadU(kFloats, partial.pivots.data() + strip * kLanes);
        passes.pivots().set(strip, Statistic::combine_pivots(passes.pivots().get(strip), pivot));
      }
    }
    for (std::int64_t lane = 0; lane < strips * kLanes; ++lane) {
      const float pivot = passes.pivots().lanes[lane];
      double sum = 0;
      for (const PartialStatistics& partial : partials) {
        sum += Statistic::rebase(partial.sums[lane], partial.pivots[lane], pivot);
      }
      passes.sums().lanes[lane] = static_cast<float>(sum);
    }
  }

  HWY_NOINLINE void write(Passes& passes, std::int64_t panel, Range tiles,
                          std::span<const PartialStatistics> partials) const {
    const std::int64_t strips = tiling_.tile(panel, 0).strips;
    merge(passes, strips, partials);
    passes.finish_sums(strips);
    for_each_tile(panel, tiles, [&](const Tile& tile, const Tile& next) HWY_ATTR {
      passes.reload_and_store(tile, {x_, tiling_, next}, {y_, tiling_, next});
    });
  }

  Tiling tiling_;
  const Element* x_;
  Element* y_;
};

}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
