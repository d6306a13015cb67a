#pragma once

#include "kernels/cuda/pack.cuh"
#include "kernels/cuda/reduce.cuh"

namespace opbench::cuda {

// The mean of some values and the sum of their squared distances from it. Parts are joined by
// Chan's update, so nothing cancels however far from 0 the values lie.
struct alignas(16) Moments {
  float count = 0;
  float mean = 0;
  float squares = 0;
  float unused = 0;

  // Without `centred`, the mean stays 0.
  template <std::size_t Count>
  __device__ void absorb(const ::cuda::std::array<float, Count>& values, bool centred) {
    float sum = values[0];
#pragma unroll
    for (std::size_t i = 1; i < Count; ++i) sum += values[i];
    Moments added{Count, centred ? sum * (1.0F / Count) : 0};
#pragma unroll
    for (const float value : values) added.squares += (value - added.mean) * (value - added.mean);
    join(added);
  }

  template <std::size_t Count>
  __device__ void merge(const ::cuda::std::array<Moments, Count>& parts) {
#pragma unroll
    for (const Moments& part : parts) {
      if (part.count > 0) join(part);
    }
  }

  __device__ Moments across(const Lanes& lanes) const {
    const float total = lanes.sum(count);
    const float centre = lanes.sum(count * mean) / fmaxf(total, 1);
    return {total, centre, lanes.sum(squares + count * (mean - centre) * (mean - centre))};
  }

 private:
  __device__ void join(const Moments& other) {
    const float total = count + other.count;
    const float distance = other.mean - mean;
    const float step = distance * (count == 0 ? 1 : __fdividef(other.count, total));
    *this = {total, mean + step, squares + other.squares + count * distance * step};
  }
};

}  // namespace opbench::cuda
