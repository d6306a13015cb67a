// Compiled once for each Highway target, hence the toggling guard.
#if defined(OPBENCH_CPU_TILE_PASSES) == defined(HWY_TARGET_TOGGLE)
#ifdef OPBENCH_CPU_TILE_PASSES
#undef OPBENCH_CPU_TILE_PASSES
#else
#define OPBENCH_CPU_TILE_PASSES
#endif

#include <algorithm>

#include "kernels/arithmetic.hpp"
#include "kernels/cpu/lane_fold-inl.hpp"
#include "kernels/cpu/prefetcher.hpp"
#include "kernels/cpu/storage-inl.hpp"
#include "kernels/cpu/sum-inl.hpp"
#include "kernels/cpu/tiling.hpp"

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {

// One thread's passes over a tile: load it while finding pivots, sum its terms, store its outputs.
// Each pass covers all strips before the next begins, so short slices never wait on latency.
template <class Storage, class Statistic, class Epilogue>
class TilePasses {
 public:
  using Element = typename Storage::Element;
  using StripVectors = VectorArray<kMaxTileStrips>;

  TilePasses(const Tiling& tiling, const Element* x, Element* y)
      : tiling_(tiling), fold_(tiling), x_(x), y_(y) {}

  StripVectors& pivots() { return pivots_; }
  StripVectors& sums() { return sums_; }

  void reset_pivots(std::int64_t strips) {
    for (std::int64_t strip = 0; strip < strips; ++strip) {
      pivots_.set(strip, splat(Statistic::kInitialPivot));
    }
  }

  // Widens the tile into this object, and takes it into the pivots.
  HWY_NOINLINE void load(const Tile tile) {
    const Element* const x = x_ + tile.offset;
    const std::int64_t step = tiling_.step;
    const auto used = hn::FirstN(kFloats, tiling_.used_lanes);
    const auto used_at_end = hn::FirstN(kFloats, tile.last_lanes);
    for_each_run(tile, [&](Run run) HWY_ATTR {
      const auto take = [&](auto mask) HWY_ATTR {
        const Floats loaded = load_up_to<Storage>(x + run.offset, tile.extent - run.offset);
        const Floats value = hn::IfThenElse(mask, loaded, splat(Statistic::kPadding));
        values_.set(run.begin++, value);
        run.offset += step;
        return value;
      };
      Floats pivot = pivots_.get(run.strip);
      while (run.begin + 2 < run.end) {
        const Floats first = take(used);
        pivot = Statistic::combine_pivots(pivot, Statistic::combine_pivots(first, take(used)));
      }
      if (run.begin + 1 < run.end) pivot = Statistic::combine_pivots(pivot, take(used));
      pivots_.set(run.strip, Statistic::combine_pivots(pivot, take(used_at_end)));
    });
    fold_.apply<Statistic::combine_pivots>(pivots_, tile.strips);
  }

  // Touches no tensor, so memory is free to bring in what the next passes need.
  HWY_NOINLINE void sum_terms(const Tile tile, Prefetcher<Element> input,
                              Prefetcher<Element> output) {
    std::int64_t index = 0;
    for (std::int64_t strip = 0; strip < tile.strips; ++strip) {
      const Floats pivot = pivots_.get(strip);
      sums_.set(strip, accurate_sum(tile.depth, [&]() HWY_ATTR {
                  input.advance(kLanes);
                  output.advance(kLanes);
                  const Floats term = Statistic::term(values_.get(index), pivot);
                  if constexpr (Epilogue::kTakesTerm) values_.set(index, term);
                  ++index;
                  return term;
                }));
    }
    fold_.apply<add>(sums_, tile.strips);
  }

  void finish_sums(std::int64_t strips) {
    for (std::int64_t strip = 0; strip < strips; ++strip) {
      sums_.set(strip, Epilogue::finish(sums_.get(strip)));
    }
  }

  // For the tile that was last loaded and summed.
  HWY_NOINLINE void store(const Tile tile) {
    store_outputs(tile, [this](std::int64_t index, std::int64_t /*offset*/, Floats /*pivot*/)
                            HWY_ATTR { return values_.get(index); });
  }

  // For a tile that has to be read again.
  HWY_NOINLINE void reload_and_store(const Tile tile, Prefetcher<Element> input,
                                     Prefetcher<Element> output) {
    const Element* const x = x_ + tile.offset;
    store_outputs(tile, [&](std::int64_t /*index*/, std::int64_t offset, Floats pivot) HWY_ATTR {
      input.advance(kLanes);
      output.advance(kLanes);
      const Floats value = load_up_to<Storage>(x + offset, tile.extent - offset);
      return Epilogue::kTakesTerm ? Statistic::term(value, pivot) : value;
    });
  }

 private:
  // Consecutive vectors of one strip.
  struct Run {
    std::int64_t strip;
    std::int64_t offset;  // of the first vector, from the tile's first element
    std::int64_t begin;   // indices into values_
    std::int64_t end;
  };

  template <class Visit>
  HWY_INLINE void for_each_run(const Tile& tile, const Visit& visit) const {
    const std::int64_t group_elements = tiling_.group_elements;
    if (tiling_.packed) {
      for (std::int64_t strip = 0; strip < tile.strips; ++strip) {
        visit(Run{strip, strip * group_elements, strip * tile.depth, (strip + 1) * tile.depth});
      }
      return;
    }
    // Crossing all strips a few rows at a time uses up each cache line while it is still near.
    constexpr std::int64_t kBandRows = 8;
    const std::int64_t step = tiling_.step;
    const std::int64_t group_strips = ceil_div(tile.columns, kLanes);
    for (std::int64_t group = 0; group < tile.groups; ++group) {
      for (std::int64_t row = 0; row < tile.depth; row += kBandRows) {
        const std::int64_t rows = std::min(kBandRows, tile.depth - row);
        for (std::int64_t across = 0; across < group_strips; ++across) {
          // The last strip overlaps its neighbour, so that it needs no mask.
          const std::int64_t column = std::min(across * kLanes, tile.columns - kLanes);
          const std::int64_t strip = group * group_strips + across;
          const std::int64_t begin = strip * tile.depth + row;
          visit(Run{strip, group * group_elements + row * step + column, begin, begin + rows});
        }
      }
    }
  }

  // Packed vectors are stored whole and in address order: the next one overwrites unused lanes.
  template <class Operand>
  HWY_INLINE void store_outputs(const Tile& tile, const Operand& operand) {
    Element* const y = y_ + tile.offset;
    const std::int64_t step = tiling_.step;
    for_each_run(tile, [&](Run run) HWY_ATTR {
      const Floats pivot = pivots_.get(run.strip);
      const Floats finished = sums_.get(run.strip);
      for (; run.begin < run.end; ++run.begin, run.offset += step) {
        const Floats result =
            Epilogue::output(operand(run.begin, run.offset, pivot), pivot, finished);
        store_up_to<Storage>(result, y + run.offset, tile.extent - run.offset);
      }
    });
  }

  const Tiling& tiling_;
  LaneFold fold_;
  const Element* x_;
  Element* y_;
  StripVectors pivots_;
  StripVectors sums_;
  VectorArray<kMaxTileFloats / kLanes> values_;  // strip after strip
};

}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
