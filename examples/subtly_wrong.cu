// A fast softmax for rows of up to 1,024 floats, which passes its own test and has a bug.
// docs/your-kernel.md finds and mends it.

#include <cmath>
#include <cstdio>

constexpr int kWarp = 32;
constexpr int kRowsPerBlock = 4;
constexpr int kVectorsPerLane = 8;

// A warp for each row, which stays in registers.
__global__ void softmax_kernel(const float4* x, float4* y, int rows, int vectors) {
  const int row = blockIdx.x * kRowsPerBlock + threadIdx.y;
  if (row >= rows) return;
  x += static_cast<size_t>(row) * vectors;
  y += static_cast<size_t>(row) * vectors;

  float4 held[kVectorsPerLane];
  for (int i = 0; i < kVectorsPerLane; ++i) {
    const int at = i * kWarp + threadIdx.x;
    held[i] = at < vectors ? x[at] : make_float4(-INFINITY, -INFINITY, -INFINITY, -INFINITY);
  }
  float max = 0;
  for (const float4& v : held) max = fmaxf(max, fmaxf(fmaxf(v.x, v.y), fmaxf(v.z, v.w)));
  for (int d = kWarp / 2; d > 0; d /= 2) max = fmaxf(max, __shfl_xor_sync(~0U, max, d));

  float sum = 0;
  for (float4& v : held) {
    v = make_float4(__expf(v.x - max), __expf(v.y - max), __expf(v.z - max), __expf(v.w - max));
    sum += v.x + v.y + v.z + v.w;
  }
  for (int d = kWarp / 2; d > 0; d /= 2) sum += __shfl_xor_sync(~0U, sum, d);

  const float scale = 1 / sum;
  for (int i = 0; i < kVectorsPerLane; ++i) {
    const int at = i * kWarp + threadIdx.x;
    const float4 v = held[i];
    if (at < vectors) y[at] = make_float4(v.x * scale, v.y * scale, v.z * scale, v.w * scale);
  }
}

void my_softmax(const float* x, float* y, int rows, int cols, cudaStream_t stream) {
  const int blocks = (rows + kRowsPerBlock - 1) / kRowsPerBlock;
  softmax_kernel<<<blocks, dim3(kWarp, kRowsPerBlock), 0, stream>>>(
      reinterpret_cast<const float4*>(x), reinterpret_cast<float4*>(y), rows, cols / 4);
}

int main() {
  constexpr int kCols = 1024;
  float* data = nullptr;
  cudaMallocManaged(&data, sizeof(float) * 2 * kCols);
  for (int i = 0; i < kCols; ++i) data[i] = std::sin(static_cast<float>(i));
  my_softmax(data, data + kCols, 1, kCols, nullptr);
  cudaDeviceSynchronize();
  float sum = 0;
  for (int i = 0; i < kCols; ++i) sum += data[kCols + i];
  std::puts(std::abs(sum - 1) < 1e-4F ? "ok" : "wrong");
}
