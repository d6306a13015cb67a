// Row softmaxes for CUDA, each wrong in a way that only a GPU allows. wrong.cpp has the others.

#include <cmath>

#include "row.hpp"

__global__ void rows_kernel(const float* x, float* y, long cols) {
  softmax_row(x + blockIdx.x * cols, y + blockIdx.x * cols, cols);
}

// One slot of shared memory serves both reductions, with no barrier before it is used again.
__global__ void missing_barrier(const float* x, float* y, long cols) {
  __shared__ float parts[32];
  const auto across_block = [&](float value, bool is_max) {
    const auto across_warp = [&](float own) {
      for (int d = 16; d > 0; d /= 2) {
        const float other = __shfl_xor_sync(~0U, own, d);
        own = is_max ? fmaxf(own, other) : own + other;
      }
      return own;
    };
    value = across_warp(value);
    if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = value;
    __syncthreads();
    return across_warp(parts[threadIdx.x % 32]);
  };
  x += blockIdx.x * cols;
  y += blockIdx.x * cols;
  const long thread = threadIdx.x;
  const bool inside = thread < cols;
  const float value = inside ? x[threadIdx.x] : -INFINITY;
  const float term = __expf(value - across_block(value, true));
  const float sum = across_block(term, false);
  if (inside) y[threadIdx.x] = term / sum;
}

// Other warps may add to the sum before it has been cleared.
__global__ void unsynchronised(const float* x, float* y, long cols) {
  __shared__ volatile float sum;
  x += blockIdx.x * cols;
  y += blockIdx.x * cols;
  if (threadIdx.x == 0) sum = 0;
  for (long i = threadIdx.x; i < cols; i += blockDim.x)
    atomicAdd(const_cast<float*>(&sum), expf(x[i]));
  __syncthreads();
  for (long i = threadIdx.x; i < cols; i += blockDim.x) y[i] = expf(x[i]) / sum;
}

__global__ void rows_on_y(const float* x, float* y, long cols) {
  softmax_row(x + blockIdx.y * cols, y + blockIdx.y * cols, cols);
}

// Reads a little past the end, and makes no use of it.
__global__ void peeks_ahead(const volatile float* x, float* y, long cols) {
  [[maybe_unused]] const float next = x[(blockIdx.x + 1) * cols];
  softmax_row(const_cast<const float*>(x) + blockIdx.x * cols, y + blockIdx.x * cols, cols);
}

__global__ void waits_for_a_flag(const volatile float* y) {
  while (*y != 1) {
  }
}

void on_another_stream(const float* x, float* y, long rows, long cols, cudaStream_t /*ignored*/) {
  static cudaStream_t own = nullptr;
  if (own == nullptr) cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking);
  rows_kernel<<<rows, 1, 0, own>>>(x, y, cols);
}

void pins_the_input(float* x, float* y, long rows, long cols, cudaStream_t stream) {
  cudaStreamAttrValue attribute{};
  attribute.accessPolicyWindow = {x, rows * cols * sizeof(float), 1, cudaAccessPropertyPersisting,
                                  cudaAccessPropertyStreaming};
  cudaStreamSetAttribute(stream, cudaStreamAttributeAccessPolicyWindow, &attribute);
  rows_kernel<<<rows, 1, 0, stream>>>(x, y, cols);
}
