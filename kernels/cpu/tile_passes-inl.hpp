// Compiled once for each Highway target, hence the toggling guard.
#if defined(OPBENCH_CPU_TILE_PASSES) == defined(HWY_TARGET_TOGGLE)
#ifdef OPBENCH_CPU_TILE_PASSES
#undef OPBENCH_CPU_TILE_PASSES
#else
#define OPBENCH_CPU_TILE_PASSES
#endif

#include "kernels/cpu/lane_fold-inl.hpp"
#include "kernels/cpu/prefetcher.hpp"
#include "kernels/cpu/storage-inl.hpp"
#include "kernels/cpu/sum-inl.hpp"
#include "kernels/cpu/tile_walk-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {

// One thread's passes over a tile: load it while finding pivots, sum its terms, store its outputs.
// Each pass covers all strips before the next begins, so short slices never wait on latency.
template <class Storage, class Statistic, class Epilogue>
class TilePasses {
 public:
  using Element = typename Storage::Element;
  using Lookahead = Prefetcher<Element, kBatchSize * kLanes>;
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
    const std::int64_t careful_vectors = tile.last_lanes < kLanes ? 2 : 0;
    for_each_run(tiling_, tile, [&](Run run) OPBENCH_INLINED {
      const auto take = [&](Floats loaded, auto mask) OPBENCH_INLINED {
        const Floats value = hn::IfThenElse(mask, loaded, splat(Statistic::kPadding));
        values_.set(run.index++, value);
        run.offset += step;
        return value;
      };
      const auto take_near_end = [&](auto mask) OPBENCH_INLINED {
        return take(load_up_to<Storage>(x + run.offset, tile.extent - run.offset), mask);
      };
      constexpr auto combine = Statistic::combine_pivots;
      Floats pivot = pivots_.get(run.strip);
      for (; run.count >= kBatchSize + careful_vectors; run.count -= kBatchSize) {
        const Batch batch = make_batch(
            [&](int) OPBENCH_INLINED { return take(Storage::load(x + run.offset), used); });
        pivot = combine(pivot, combine_batch<combine>(batch));
      }
      for (; run.count > 1; --run.count) pivot = combine(pivot, take_near_end(used));
      if (run.count > 0) pivot = combine(pivot, take_near_end(used_at_end));
      pivots_.set(run.strip, pivot);
    });
    fold_.apply<Statistic::combine_pivots>(pivots_, tile.strips);
  }

  // Touches no tensor, so memory is free to bring in what the next passes need.
  HWY_NOINLINE void sum_terms(const Tile tile, Lookahead input, Lookahead output) {
    const auto keep = [&](std::int64_t index, Floats term) OPBENCH_INLINED {
      if constexpr (Epilogue::kTakesTerm) values_.set(index, term);
    };
    const auto sum_batches = [&](std::int64_t count, std::int64_t index, std::int64_t spacing,
                                 std::int64_t advance, const Batch& pivots) OPBENCH_INLINED {
      return accurate_sums(count, [&]() OPBENCH_INLINED {
        input.advance();
        if constexpr (!Storage::kStreams) output.advance();
        const Batch terms = make_batch([&](int i) OPBENCH_INLINED {
          return Statistic::term(values_.get(index + i * spacing), pivots[i]);
        });
        for (int i = 0; i < kBatchSize; ++i) keep(index + i * spacing, terms[i]);
        index += advance;
        return terms;
      });
    };
    // A batch takes a vector from each of several strips, or several from a strip left over.
    std::int64_t strip = 0;
    for (; strip + kBatchSize <= tile.strips; strip += kBatchSize) {
      const Batch pivots =
          make_batch([&](int i) OPBENCH_INLINED { return pivots_.get(strip + i); });
      const Batch sums = sum_batches(tile.depth, strip * tile.depth, tile.depth, 1, pivots);
      for (int i = 0; i < kBatchSize; ++i) sums_.set(strip + i, sums[i]);
    }
    for (; strip < tile.strips; ++strip) {
      const Floats pivot = pivots_.get(strip);
      const std::int64_t first = strip * tile.depth;
      const std::int64_t batches = tile.depth / kBatchSize;
      Floats sum = combine_batch<add>(
          sum_batches(batches, first, 1, kBatchSize, {pivot, pivot, pivot, pivot}));
      for (std::int64_t i = first + batches * kBatchSize; i < first + tile.depth; ++i) {
        const Floats term = Statistic::term(values_.get(i), pivot);
        keep(i, term);
        sum = add(sum, term);
      }
      sums_.set(strip, sum);
    }
  }

  void fold_sums(std::int64_t strips) { fold_.apply<add>(sums_, strips); }

  HWY_NOINLINE void fold_and_finish_sums(std::int64_t strips) {
    fold_.apply<add>(sums_, strips,
                     [](Floats sum) OPBENCH_INLINED { return Epilogue::finish(sum); });
  }

  void finish_sums(std::int64_t strips) {
    for (std::int64_t strip = 0; strip < strips; ++strip) {
      sums_.set(strip, Epilogue::finish(sums_.get(strip)));
    }
  }

  // For the tile that was last loaded and summed.
  HWY_NOINLINE void store(const Tile tile) { store_outputs<false>(tile, {}, {}); }

  // For a tile that has to be read again.
  HWY_NOINLINE void reload_and_store(const Tile tile, Lookahead input, Lookahead output) {
    store_outputs<true>(tile, input, output);
  }

 private:
  // Packed vectors are stored whole and in address order: the next one overwrites unused lanes.
  template <bool Reload>
  HWY_INLINE void store_outputs(const Tile& tile, Lookahead input, Lookahead output) {
    const Element* const x = x_ + tile.offset;
    Element* const y = y_ + tile.offset;
    const std::int64_t step = tiling_.step;
    const std::int64_t last_batch_offset = tile.extent - kLanes - (kBatchSize - 1) * step;
    for_each_run(tiling_, tile, [&](Run run) OPBENCH_INLINED {
      const Floats pivot = pivots_.get(run.strip);
      const Floats finished = sums_.get(run.strip);
      const auto result = [&](Floats value) OPBENCH_INLINED {
        if constexpr (Reload && Epilogue::kTakesTerm) value = Statistic::term(value, pivot);
        return Epilogue::output(value, pivot, finished);
      };
      for (; run.count >= kBatchSize && run.offset <= last_batch_offset; run.count -= kBatchSize) {
        input.advance();
        if constexpr (!Storage::kStreams) output.advance();
        const Batch results = make_batch([&](int i) OPBENCH_INLINED {
          return result(Reload ? Storage::load(x + run.offset + i * step)
                               : values_.get(run.index++));
        });
        for (const Floats& value : results) {
          Storage::store(value, y + run.offset);
          run.offset += step;
        }
      }
      for (; run.count > 0; --run.count, run.offset += step) {
        const std::int64_t available = tile.extent - run.offset;
        const Floats value =
            Reload ? load_up_to<Storage>(x + run.offset, available) : values_.get(run.index++);
        store_up_to<Storage>(result(value), y + run.offset, available);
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
