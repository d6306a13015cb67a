// Compiled once for each Highway target, hence the toggling guard.
#if defined(OPBENCH_CPU_SOFTMAX_GRADIENT) == defined(HWY_TARGET_TOGGLE)
#ifdef OPBENCH_CPU_SOFTMAX_GRADIENT
#undef OPBENCH_CPU_SOFTMAX_GRADIENT
#else
#define OPBENCH_CPU_SOFTMAX_GRADIENT
#endif

// The softmaxes' gradients on small samples, of which many are read at a time.

#include "kernels/cpu/channel_map-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {

class SoftmaxLots {
 public:
  explicit SoftmaxLots(const GradientSteps<Scalars>& steps) : steps_(steps) {}

  void run(Range samples) {
    const int64_t lot = std::max<int64_t>(kChannelTile / 2 / size_, 1) * size_;
    for (int64_t offset = samples.begin * size_; offset < samples.end * size_; offset += lot) {
      const int64_t count = std::min(lot, samples.end * size_ - offset);
      read_terms(offset, count);
      for (int64_t start = 0; start < count; start += size_) spread_sums(start);
      map_block(steps_, {offset, count}, SoftmaxSums{sums_.data()});
    }
  }

 private:
  HWY_NOINLINE void read_terms(int64_t offset, int64_t count) {
    if (steps_.operand() == Operand::exp_of_x)
      return read_run(steps_.tensors.dy, steps_.problem.dtype, offset, count, terms_.data());
    with_float_storage(steps_.problem.dtype, [&]<class Storage>(Storage) OPBENCH_INLINED {
      const Cursor<Storage> dy(steps_.tensors.dy, offset);
      const Cursor<Storage> y(steps_.tensors.x, offset);
      for_each_vector(count, [&](int64_t i, int64_t available) OPBENCH_INLINED {
        put(hn::Mul(dy(i, available), y(i, available)), &terms_[i]);
      });
    });
  }

  // Gives each element of a sample its slice's sum. Stores ascend, so each mends what the last
  // overshot.
  HWY_INLINE void spread_sums(int64_t start) {
    if (width_ == 1) return spread(sum_over(size_, Buffered{&terms_[start]}), &sums_[start], size_);
    const int64_t end = start + size_;
    for (int64_t i = 0; i < width_; i += kLanes) {
      Floats sum = get(&terms_[start + i]);
      for (int64_t row = start + width_; row < end; row += width_)
        sum = add(sum, get(&terms_[row + i]));
      put(sum, &of_columns_[i]);
    }
    for (int64_t row = start; row < end; row += width_) {
      for (int64_t i = 0; i < width_; i += kLanes) put(get(&of_columns_[i]), &sums_[row + i]);
    }
  }

  using Buffer = std::array<float, kLargestLot + 80>;

  const GradientSteps<Scalars>& steps_;
  const int64_t width_ = steps_.problem.layout.channels;
  const int64_t size_ = steps_.problem.layout.spatial * width_;  // of a sample
  alignas(64) Buffer terms_;
  Buffer sums_;
  Buffer of_columns_;
};

}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
