// A fused layer norm for the CPU, with ways in which real ones depart from the formula.

#include <cmath>
#include <vector>

enum Variant : char {
  exact,
  rounds_to_16_bits,
  eps_outside_root,
  sample_variance,
  cancels,
  ignores_gamma
};

template <class T>
void norm(Variant variant, const T* x1, const T* x2, const T* gamma, const T* beta, T* y, long rows,
          long cols, float eps) {
  const auto kept = [&](float value) {
    return variant == rounds_to_16_bits ? static_cast<float>(static_cast<T>(value)) : value;
  };
  std::vector<float> s(cols);
  for (long start = 0; start < rows * cols; start += cols) {
    float sum = 0;
    for (long i = 0; i < cols; ++i) {
      sum += s[i] = kept(static_cast<float>(x1[start + i]) + static_cast<float>(x2[start + i]));
    }
    const float mean = sum / cols;
    float squares = 0;
    for (const float value : s)
      squares += variant == cancels ? value * value : (value - mean) * (value - mean);
    float variance = squares / (variant == sample_variance ? cols - 1 : cols);
    if (variant == cancels) variance -= mean * mean;
    const float root =
        variant == eps_outside_root ? std::sqrt(variance) + eps : std::sqrt(variance + eps);
    for (long i = 0; i < cols; ++i) {
      const float scale = variant == ignores_gamma ? 1 : static_cast<float>(gamma[i]);
      y[start + i] =
          static_cast<T>(kept((s[i] - mean) / root) * scale + static_cast<float>(beta[i]));
    }
  }
}
