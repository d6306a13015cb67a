// Compiled once for each Highway target, hence the toggling guard.
#if defined(OPBENCH_CPU_LANE_FOLD) == defined(HWY_TARGET_TOGGLE)
#ifdef OPBENCH_CPU_LANE_FOLD
#undef OPBENCH_CPU_LANE_FOLD
#else
#define OPBENCH_CPU_LANE_FOLD
#endif

#include <algorithm>
#include <bit>

#include "kernels/cpu/across-inl.hpp"
#include "kernels/cpu/tiling.hpp"

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {

// Combines the lanes of a packed vector that share a slice, and gives each of them the result.
// In round i a lane takes in the one 2^i places further along its slice, if there is one; the
// slice's first lane ends up with the whole.
class LaneFold {
 public:
  explicit LaneFold(const Tiling& tiling) {
    if (!tiling.packed) return;
    has_one_slice_ = tiling.view.inner == 1 && tiling.group_elements == tiling.view.dim;
    if (has_one_slice_) return;
    const auto inner = static_cast<int>(tiling.view.inner);
    const auto block = static_cast<int>(std::min(tiling.view.dim * inner, tiling.used_lanes));
    rounds_ = static_cast<int>(std::bit_width(static_cast<unsigned>(block / inner - 1)));
    for (int lane = 0; lane < kLanes; ++lane) {
      const int place = lane % block;
      first_lanes_[lane] = lane - place + place % inner;
      for (int round = 0; round < rounds_; ++round) {
        const int distance = inner << round;
        const bool has_partner = place + distance < block && lane + distance < kLanes;
        partners_[round][lane] = has_partner ? lane + distance : lane;
      }
    }
  }

  // Each result also goes through `finish`. Unused lanes must change nothing.
  template <Floats (*Combine)(Floats, Floats), class Vectors, class Finish>
  HWY_INLINE void apply(Vectors& vectors, std::int64_t count, const Finish& finish) const {
    if (!has_one_slice_) {
      apply_rounds<Combine, kMaxRounds>(vectors, count);
      for (std::int64_t i = 0; i < count; ++i) vectors.set(i, finish(vectors.get(i)));
      return;
    }
    for (std::int64_t first = 0; first < count; first += kLanes) {
      const std::int64_t some = std::min(kLanes, count - first);
      VectorArray<1> results;
      results.set(0, finish(combine_each<Combine>(vectors, first, some)));
      for (std::int64_t i = 0; i < some; ++i) vectors.set(first + i, splat(results.lanes[i]));
    }
  }

  template <Floats (*Combine)(Floats, Floats), class Vectors>
  HWY_INLINE void apply(Vectors& vectors, std::int64_t count) const {
    apply<Combine>(vectors, count, [](Floats result) OPBENCH_INLINED { return result; });
  }

 private:
  static constexpr int kMaxRounds = std::bit_width(static_cast<unsigned>(kLanes - 1));
  using LaneTable = std::array<std::int32_t, kLanes>;

  // A constant number of rounds keeps the tables in registers.
  template <Floats (*Combine)(Floats, Floats), int Rounds, class Vectors>
  HWY_INLINE void apply_rounds(Vectors& vectors, std::int64_t count) const {
    if constexpr (Rounds > 0) {
      if (rounds_ < Rounds) {
        apply_rounds<Combine, Rounds - 1>(vectors, count);
        return;
      }
      std::array<Ints, Rounds> partners;
      for (int round = 0; round < Rounds; ++round) {
        partners[round] = hn::LoadU(kInts, partners_[round].data());
      }
      const Ints first_lanes = hn::LoadU(kInts, first_lanes_.data());
      const Ints own_lanes = hn::Iota(kInts, 0);
      for (std::int64_t i = 0; i < count; ++i) {
        Floats value = vectors.get(i);
        for (const Ints& partner : partners) {
          const auto has_partner = hn::RebindMask(kFloats, hn::Gt(partner, own_lanes));
          value = hn::IfThenElse(has_partner, Combine(value, permute(value, partner)), value);
        }
        vectors.set(i, permute(value, first_lanes));
      }
    }
  }

  static HWY_INLINE Floats permute(Floats value, Ints lanes) {
    return hn::TableLookupLanes(value, hn::IndicesFromVec(kFloats, lanes));
  }

  bool has_one_slice_ = false;  // in each vector
  int rounds_ = 0;
  std::array<LaneTable, kMaxRounds> partners_{};
  LaneTable first_lanes_{};
};

}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
