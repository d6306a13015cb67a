#pragma once

// Attention, for every backend. The query heads that share keys lie together, so a kernel sees
// `heads` independent problems, each of `rows` rows of q against one matrix of keys.

#include <cstdint>

#include "kernels/arithmetic.hpp"
#include "kernels/dtype.hpp"

namespace opbench {

enum class Causal : std::uint8_t { none, top_left, bottom_right };
// A boolean mask is of bytes: 1 allows and 0 forbids. An additive one has q's dtype.
enum class MaskType : std::uint8_t { none, boolean, additive };

// In elements; 0 where the mask is broadcast.
struct MaskStrides {
  std::int64_t batch = 0;
  std::int64_t head = 0;
  std::int64_t query = 0;
  std::int64_t key = 0;
};

struct AttentionProblem {
  Dtype dtype = Dtype::f32;
  std::int64_t batch = 1;
  std::int64_t kv_heads = 1;
  std::int64_t group = 1;  // query heads for each of those
  std::int64_t queries = 0;
  std::int64_t keys = 0;
  std::int64_t head_dim = 0;
  std::int64_t v_dim = 0;
  double scale = 1;
  Causal causal = Causal::none;
  MaskType mask = MaskType::none;
  MaskStrides mask_strides;

  [[nodiscard]] OPBENCH_HOST_DEVICE std::int64_t heads() const { return batch * kv_heads; }
  [[nodiscard]] OPBENCH_HOST_DEVICE std::int64_t rows() const { return group * queries; }
  [[nodiscard]] bool is_empty() const { return heads() * rows() == 0; }

  // How many keys, from the first, the causal rule lets a query see.
  [[nodiscard]] OPBENCH_HOST_DEVICE std::int64_t visible_keys(std::int64_t query) const {
    if (causal == Causal::none) return keys;
    const std::int64_t count = query + 1 + (causal == Causal::bottom_right ? keys - queries : 0);
    if (count < 0) return 0;
    return count < keys ? count : keys;
  }

  // The most that any of `count` rows sees, if the first is that query. Rows run on into the next
  // query head.
  [[nodiscard]] OPBENCH_HOST_DEVICE std::int64_t visible_keys(std::int64_t query,
                                                              std::int64_t count) const {
    return visible_keys((query + count < queries ? query + count : queries) - 1);
  }

  // Of a row's first key. `member` counts the query heads in the group.
  [[nodiscard]] OPBENCH_HOST_DEVICE std::int64_t mask_offset(std::int64_t sample,
                                                             std::int64_t kv_head,
                                                             std::int64_t member,
                                                             std::int64_t query) const {
    return sample * mask_strides.batch + (kv_head * group + member) * mask_strides.head +
           query * mask_strides.query;
  }

  [[nodiscard]] OPBENCH_HOST_DEVICE std::int64_t mask_offset(std::int64_t head,
                                                             std::int64_t row) const {
    return mask_offset(head / kv_heads, head % kv_heads, row / queries, row % queries);
  }

  // Of the two products, leaving out what the causal rule forbids.
  [[nodiscard]] double flops() const {
    if (queries == 0) return 0;
    // From one query to the next the count rises by one, except where it is 0 or all the keys.
    const auto first = static_cast<double>(visible_keys(0));
    const auto last = static_cast<double>(visible_keys(queries - 1));
    const double rising = last - first + 1;
    const double level = last == static_cast<double>(keys) && first > 0 ? last : 0;
    const double pairs =
        rising * (first + last) / 2 + (static_cast<double>(queries) - rising) * level;
    return 2 * pairs * static_cast<double>(heads() * group) * static_cast<double>(head_dim + v_dim);
  }
};

// k and v must be finite.
struct AttentionTensors {
  const void* q = nullptr;
  const void* k = nullptr;
  const void* v = nullptr;
  const void* mask = nullptr;
  void* y = nullptr;
};

}  // namespace opbench
