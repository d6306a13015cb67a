#pragma once

// A warpgroup's two products, which run in the background. With two parts, each is three products,
// the small ones first because tensor cores cut off what they cannot keep.

#define CUTE_SM90_EXTENDED_MMA_SHAPES_ENABLED
#include <cute/arch/mma_sm90.hpp>
#include <utility>

#include "kernels/cuda/attention/fragments.cuh"
#include "kernels/cuda/attention/hopper/pipeline.cuh"

namespace opbench::cuda {

namespace gmma = cute::SM90::GMMA;

template <class T, HopperTile Tile>
class GroupProducts {
 public:
  using Scores = Floats<Tile.keys / 2>;
  using Results = Floats<Tile.columns / 2>;

  __device__ static void start_scores(Scores& scores, std::uint32_t queries, std::uint32_t keys,
                                      int piece = 0) {
    using Atom = decltype(gmma::ss_op_selector<Element, Element, float, AtomShape<Tile.keys>>());
    const std::uint64_t left = describe(
        queries + piece * Rings::kPieceDepth / kSlabColumns * Rings::Queries::kSlabBytes, 16);
    const std::uint64_t right = describe(keys, 16);
    if (piece == 0) pin(scores);
    cute::warpgroup_arrive();
    for_each_product<Rings::kPieceDepth>(
        [&](int left_part, int right_part, int depth, bool is_first) {
          const auto offset = [&]<class In>(In*, int part) {
            return (part * In::kPartBytes + depth / kSlabColumns * In::kSlabBytes +
                    depth % kSlabColumns * 2) /
                   16;
          };
          multiply<Atom>(scores, piece > 0 || !is_first, std::make_index_sequence<Tile.keys / 2>(),
                         advanced(left, offset((typename Rings::Queries*){}, left_part)),
                         advanced(right, offset((typename Rings::Keys*){}, right_part)));
        });
    cute::warpgroup_commit_batch();
  }

  // No earlier product with values may still be running.
  __device__ void take_weights(const Scores& weights) {
    for_count<Tile.keys / 4>([&](int i) {
      Floats<2> pair = slice<2>(weights, 2 * i);
      if constexpr (Tile.is_f32) {
        Floats<2> low;
        for_each(pair, [&](float& weight, int j) {
          const float lifted = weight * kPartLift;
          weight = __uint_as_float(__float_as_uint(lifted) & 0xffffe000U);
          low[j] = lifted - weight;
        });
        weights_[1][i] = narrow<Stored>(low).words[0];
      }
      weights_[0][i] = narrow<Stored>(pair).words[0];
    });
  }

  __device__ void start_results(Results& results, std::uint32_t values, bool adds) {
    using Atom = decltype(gmma::rs_op_selector<Element, Element, float, AtomShape<Tile.columns>,
                                               gmma::Major::K, gmma::Major::MN>());
    const std::uint64_t right = describe(values, Rings::Values::kSlabBytes);
    pin(results);
    cute::warpgroup_arrive();
    for_each_product<Tile.keys>([&](int left_part, int right_part, int key, bool is_first) {
      const std::uint32_t* w = &weights_[left_part][key / 4];
      multiply<Atom>(
          results, adds || !is_first, std::make_index_sequence<Tile.columns / 2>(), w[0], w[1],
          w[2], w[3],
          advanced(right, (right_part * Rings::Values::kPartBytes + key * kSlabRowBytes) / 16));
    });
    cute::warpgroup_commit_batch();
  }

  // Until only the last `Running` products that were started may be unfinished.
  template <int Running, class Sums>
  __device__ static void wait(Sums& finished) {
    cute::warpgroup_wait<Running>();
    pin(finished);
  }

  // Keeps the compiler from moving work on these registers past this point.
  template <class Sums>
  __device__ static void pin(Sums& sums) {
    for_each(sums, []([[maybe_unused]] float& sum, int) { cute::warpgroup_fence_operand(sum); });
  }

 private:
  using Rings = Pipeline<Tile>;
  using Stored = std::conditional_t<Tile.is_f32, __half, T>;
  using Element =
      std::conditional_t<std::is_same_v<Stored, __half>, cute::half_t, cute::bfloat16_t>;
  template <int Columns>
  using AtomShape = cute::tuple<cute::Int<kGroupRows>, cute::Int<Columns>, cute::Int<16>>;

  __device__ static std::uint64_t describe(std::uint32_t address, int bytes_to_next_slab) {
    cute::GmmaDescriptor descriptor;
    descriptor.bitfield.leading_byte_offset_ = bytes_to_next_slab / 16;
    descriptor.bitfield.stride_byte_offset_ = 8 * kSlabRowBytes / 16;
    descriptor.bitfield.layout_type_ = static_cast<std::uint8_t>(gmma::LayoutType::B128);
    return advanced(descriptor, address / 16);
  }

  // By units of 16 bytes, which never carry into the upper word.
  __device__ static std::uint64_t advanced(cute::GmmaDescriptor descriptor, std::uint32_t units) {
    descriptor.reg32_[0] += units;
    return descriptor;
  }

  template <int Depth, class Visit>
  __device__ static void for_each_product(Visit visit) {
    constexpr int kPairs = Tile.is_f32 ? 3 : 1;
    for_count<kPairs>([&](int pair) {
      const int left = kPairs - 1 - pair;
      for_count<Depth / 16>(
          [&](int step) { visit(left / 2, left % 2, 16 * step, pair == 0 && step == 0); });
    });
  }

  template <class Atom, class Sums, std::size_t... Index, class... Operands>
  __device__ static void multiply(Sums& sums, bool adds, std::index_sequence<Index...>,
                                  const Operands&... operands) {
    static_assert(sizeof(typename Atom::CRegisters) == sizeof(Sums));
    Atom::fma(operands..., sums[Index]..., adds ? gmma::ScaleOut::One : gmma::ScaleOut::Zero);
  }

  std::uint32_t weights_[Rings::kParts][Tile.keys / 4]{};
};

}  // namespace opbench::cuda
