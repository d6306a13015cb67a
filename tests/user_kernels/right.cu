// Right row softmaxes for CUDA, in different styles.

#include <cfloat>
#include <cstdio>
#include <cstdlib>
#include <numbers>

#include "row.hpp"

#define CHECK(call)                                      \
  if (const cudaError_t e = (call); e != cudaSuccess) {  \
    std::fprintf(stderr, "%s\n", cudaGetErrorString(e)); \
    std::exit(1);                                        \
  }

template <class T>
__global__ void sequential(const T* x, T* y, long rows, long cols) {
  const long row = blockIdx.x * static_cast<long>(blockDim.x) + threadIdx.x;
  if (row < rows) softmax_row(x + row * cols, y + row * cols, cols);
}

template <class Combine>
__device__ float reduce_block(float value, Combine combine) {
  __shared__ float tree[256];
  __syncthreads();
  tree[threadIdx.x] = value;
  for (unsigned half = 128; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half)
      tree[threadIdx.x] = combine(tree[threadIdx.x], tree[threadIdx.x + half]);
  }
  __syncthreads();
  return tree[0];
}

// 256 threads for each row.
template <class T>
__global__ void tree(const T* x, T* y, long cols) {
  x += blockIdx.x * cols;
  y += blockIdx.x * cols;
  float max = -INFINITY;
  for (long i = threadIdx.x; i < cols; i += 256) max = fmaxf(max, static_cast<float>(x[i]));
  max = reduce_block(max, [](float a, float b) { return fmaxf(a, b); });
  float sum = 0;
  for (long i = threadIdx.x; i < cols; i += 256) sum += expf(static_cast<float>(x[i]) - max);
  sum = reduce_block(sum, [](float a, float b) { return a + b; });
  for (long i = threadIdx.x; i < cols; i += 256)
    y[i] = static_cast<T>(expf(static_cast<float>(x[i]) - max) / sum);
}

// A warp for each row, in base 2 with the scale folded in, as attention kernels do it.
template <class T>
__global__ void warp_base_two(const T* x, T* y, long cols) {
  constexpr float kLog2e = std::numbers::log2e_v<float>;
  x += blockIdx.x * cols;
  y += blockIdx.x * cols;
  float max = -INFINITY;
  for (long i = threadIdx.x; i < cols; i += 32) max = fmaxf(max, static_cast<float>(x[i]));
  for (int d = 16; d > 0; d /= 2) max = fmaxf(max, __shfl_xor_sync(~0U, max, d));
  const auto term = [&](long i) {
    return exp2f(fmaf(static_cast<float>(x[i]), kLog2e, -max * kLog2e));
  };
  float sum = 0;
  for (long i = threadIdx.x; i < cols; i += 32) sum += term(i);
  for (int d = 16; d > 0; d /= 2) sum += __shfl_xor_sync(~0U, sum, d);
  for (long i = threadIdx.x; i < cols; i += 32) y[i] = static_cast<T>(__fdividef(term(i), sum));
}

// The order of the sum changes from run to run.
template <class T>
__global__ void atomic_sum(const T* x, T* y, float* sums, long cols) {
  x += blockIdx.x * cols;
  y += blockIdx.x * cols;
  float max = -INFINITY;
  for (long i = threadIdx.x; i < cols; i += 256) max = fmaxf(max, static_cast<float>(x[i]));
  if (threadIdx.x == 0) sums[blockIdx.x] = 0;
  max = reduce_block(max, [](float a, float b) { return fmaxf(a, b); });
  float sum = 0;
  for (long i = threadIdx.x; i < cols; i += 256) sum += __expf(static_cast<float>(x[i]) - max);
  atomicAdd(sums + blockIdx.x, sum);
  __syncthreads();
  sum = __ldcg(sums + blockIdx.x);
  for (long i = threadIdx.x; i < cols; i += 256)
    y[i] = static_cast<T>(__expf(static_cast<float>(x[i]) - max) / sum);
}

template <class T>
void checked_and_synchronous(const T* x, T* y, long rows, long cols, cudaStream_t stream) {
  tree<<<rows, 256, 0, stream>>>(x, y, cols);
  CHECK(cudaGetLastError())
  CHECK(cudaDeviceSynchronize())
}

extern "C" void softmax_f32(const float* x, float* y, int numel, int dim) {
  tree<<<numel / dim, 256>>>(x, y, dim);
}
