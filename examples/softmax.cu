// A right softmax: a block for each row, which reads it once for its maximum and sum together.
//
//   opbench softmax --shape 16384x1024 --kernel examples/softmax.cu -D BLOCK=64,128,256
//       --call 'softmax<<<rows, BLOCK, 0, stream>>>(x, y, cols)'

#include <cfloat>
#include <cstdint>
#include <cub/block/block_reduce.cuh>

#ifndef BLOCK
#define BLOCK 256
#endif

// The sum of exp(x - max) over part of a row.
struct Partial {
  float max;
  float sum;
};

struct Merge {
  __device__ Partial operator()(Partial a, Partial b) const {
    const float max = fmaxf(a.max, b.max);
    return {max, a.sum * __expf(a.max - max) + b.sum * __expf(b.max - max)};
  }
};

template <class T>
__global__ void softmax(const T* x, T* y, std::int64_t cols) {
  using Reduce = cub::BlockReduce<Partial, BLOCK>;
  __shared__ typename Reduce::TempStorage scratch;
  __shared__ Partial row;
  x += blockIdx.x * cols;
  y += blockIdx.x * cols;

  // A finite start, as -inf - -inf would be NaN on masked inputs.
  Partial own{-FLT_MAX, 0};
  for (std::int64_t i = threadIdx.x; i < cols; i += BLOCK) {
    own = Merge()(own, {static_cast<float>(x[i]), 1});
  }
  const Partial total = Reduce(scratch).Reduce(own, Merge());
  if (threadIdx.x == 0) row = total;
  __syncthreads();

  const float scale = 1 / row.sum;
  for (std::int64_t i = threadIdx.x; i < cols; i += BLOCK) {
    y[i] = static_cast<T>(__expf(static_cast<float>(x[i]) - row.max) * scale);
  }
}
