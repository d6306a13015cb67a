#pragma once

#include <cfloat>
#include <numbers>

#include "kernels/cuda/attention/arguments.cuh"
#include "kernels/cuda/attention/fragments.cuh"

namespace opbench::cuda {

// The scale, the causal rule, the end of the keys and, if it `MayHaveTensor`, the user's mask. It
// is for a thread's two rows, and `Keys` keys at a time.
template <class T, int Keys, bool MayHaveTensor>
class RowMask {
 public:
  using Scores = Floats<Keys / 2>;

  __device__ RowMask(const AttentionArguments& arguments, const AttentionWork& work, int row,
                     bool has_units)
      : arguments_(arguments) {
    const auto [sample, kv_head] = arguments.kv_heads.divide(work.head);
    for_count<2>([&, sample = sample, kv_head = kv_head](int half) {
      // Rows past the end repeat the last, and are never stored.
      const int own_row = min(row + 8 * half, arguments.rows - 1);
      const auto [member, query] = arguments.queries.divide(own_row);
      ends_[half] = min(static_cast<int>(arguments.problem.visible_keys(query)), work.end_key) -
                    2 * lane_in_row();
      scales_[half] = arguments.scale;
      if (has_units) scales_[half] *= arguments.row_units[arguments.row_index(work.head, own_row)];
      offsets_[half] = arguments.problem.mask_offset(sample, kv_head, member, query);
    });
  }

  // From the masked scores to exponents of 2. It is above 0.
  __device__ float factor(int half) const {
    return fmaxf(arguments_.mask_scales ? 1 : scales_[half], FLT_MIN) *
           std::numbers::log2e_v<float>;
  }

  // Starts to load the mask. A row's lanes each take 8 neighbouring keys of every 32.
  __device__ void fetch(int first_key) {
    if constexpr (MayHaveTensor) {
      if (!arguments_.mask_has_vectors) return;
      const int first = first_key + 8 * lane_in_row();
      for_count<2 * kBands>([&](int i) {
        const int key = min(first + i / 2 * 32, arguments_.keys - 8);
        if (is_boolean()) {
          const auto bytes = load_pack<8>(row<std::uint8_t>(i % 2) + key);
          for_count<2>([&](int word) { fetched_[i].words[word] = bytes.words[word]; });
        } else if constexpr (sizeof(T) == 2) {
          fetched_[i] = load_pack<8>(row<T>(i % 2) + key);
        }
      });
    }
  }

  __device__ void apply(Scores& scores, int first_key) {
    if (arguments_.mask_scales)
      for_each(scores, [&](float& score, int i) { score *= scales_[row_of_element(i)]; });
    if constexpr (MayHaveTensor) add_tensor(scores, first_key);
    const int left[2] = {ends_[0] - first_key, ends_[1] - first_key};
    if (!any_in_warp(min(left[0], left[1]) <= key_of_element(Keys / 2 - 1))) return;
    for_each(scores, [&](float& score, int i) {
      score = key_of_element(i) < left[row_of_element(i)] ? score : -INFINITY;
    });
  }

 private:
  static constexpr int kBands = Keys / 32;
  static_assert(!MayHaveTensor || (Keys % 32 == 0 && kBands <= 4));

  __device__ bool is_boolean() const { return arguments_.problem.mask == MaskType::boolean; }

  template <class Element>
  __device__ const Element* row(int half) const {
    return static_cast<const Element*>(arguments_.tensors.mask) + offsets_[half];
  }

  __device__ void add_tensor(Scores& scores, int first_key) {
    if (arguments_.problem.mask == MaskType::none) return;
    if (!arguments_.mask_has_vectors)
      return is_boolean() ? add_loaded<std::uint8_t, 1>(scores, first_key)
                          : add_loaded<T, 1>(scores, first_key);
    if (is_boolean()) return add_fetched_bytes(scores);
    if constexpr (sizeof(T) == 4) {
      add_loaded<T, 2>(scores, first_key);
    } else {
      for_count<2 * kBands>([&](int i) {
        transpose_in_row(fetched_[i].words);
        Floats<8> values = widen(fetched_[i]);
        for_each(values, [&](float value, int j) {
          scores[i / 2 * 16 + j / 2 * 4 + i % 2 * 2 + j % 2] += value;
        });
      });
    }
  }

  // As bits, all of a lane's bytes pass in one word.
  __device__ void add_fetched_bytes(Scores& scores) const {
    constexpr std::uint32_t kGathersLowBits = 0x01020408;
    for_count<2>([&](int half) {
      std::uint32_t own = 0;
      for_count<kBands>([&](int band) {
        const auto& words = fetched_[2 * band + half].words;
        own |= (words[0] + (words[1] << 4)) * kGathersLowBits >> 24 << 8 * band;
      });
      for_count<4>([&](int lane) {
        const std::uint32_t bits = __shfl_sync(~0U, own, lane, 4) >> 2 * lane_in_row();
        for_count<2 * kBands>([&](int i) {
          if ((bits >> (i / 2 * 8 + i % 2) & 1) == 0)
            scores[i / 2 * 16 + lane * 4 + half * 2 + i % 2] -= INFINITY;
        });
      });
    });
  }

  template <class Element, int Width>
  __device__ void add_loaded(Scores& scores, int first_key) const {
    const int last = arguments_.problem.mask_strides.key == 0 ? 0 : arguments_.keys - Width;
    const int first = first_key + 2 * lane_in_row();
    for_count<Keys / 2 / Width>([&](int pack) {
      const int i = pack * Width;
      // Without a pause now and then, all these loads would be under way at once, in more
      // registers than there are.
      if (pack % 16 == 0) __syncwarp();
      const auto loaded =
          load_pack<Width>(row<Element>(row_of_element(i)) + min(first + key_of_element(i), last));
      for_count<Width>([&](int j) {
        if constexpr (sizeof(Element) == 1) {
          if (loaded.words[0] == 0) scores[i] -= INFINITY;
        } else {
          scores[i + j] += widen(loaded)[j];
        }
      });
    });
  }

  const AttentionArguments& arguments_;
  int ends_[2];  // of the keys, from the thread's first in a step
  float scales_[2];
  std::int64_t offsets_[2];
  Vector<T> fetched_[2 * kBands];  // for each band and row
};

}  // namespace opbench::cuda
