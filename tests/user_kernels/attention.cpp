// Self-attention as a user might write it, with faults to choose from.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

enum Variant : std::uint8_t {
  exact,
  maximum_starts_at_zero,
  padding_gets_weight,
  first_sample_only
};

inline void attend_row(Variant variant, const float* q, const float* k, const float* v, float* y,
                       std::int64_t keys, std::int64_t size, float scale) {
  std::vector<float> scores(keys);
  for (std::int64_t key = 0; key < keys; ++key) {
    for (std::int64_t i = 0; i < size; ++i) scores[key] += q[i] * k[key * size + i];
    scores[key] *= scale;
  }
  if (variant == padding_gets_weight) scores.resize((keys + 15) / 16 * 16);
  const float max =
      std::max(std::ranges::max(scores), variant == maximum_starts_at_zero ? 0 : -INFINITY);
  float sum = 0;
  for (float& score : scores) sum += score = std::exp(score - max);
  std::fill_n(y, size, 0);
  for (std::int64_t key = 0; key < keys; ++key) {
    for (std::int64_t i = 0; i < size; ++i) y[i] += scores[key] / sum * v[key * size + i];
  }
}

inline void attend(Variant variant, const float* q, const float* k, const float* v, float* y,
                   std::int64_t batch, std::int64_t heads, std::int64_t length, std::int64_t size,
                   float scale) {
  for (std::int64_t row = 0; row < batch * heads * length; ++row) {
    const std::int64_t head = variant == first_sample_only ? row / length % heads : row / length;
    attend_row(variant, q + row * size, k + head * length * size, v + head * length * size,
               y + row * size, length, size, scale);
  }
}
