#include "app/backends/cuda/memory_kernels.hpp"

#include <algorithm>

#include "app/data/mix.hpp"
#include "kernels/cuda/check.hpp"

namespace opbench::cuda {
namespace {

constexpr int kThreads = 256;
static_assert(sizeof(uint4) == kBlockAlignment);

__device__ std::size_t thread_in_grid() { return std::size_t{blockIdx.x} * kThreads + threadIdx.x; }

template <class Vector, class Visit>
__device__ void for_each_vector(const Blocks& blocks, Visit visit) {
  auto* vectors = reinterpret_cast<Vector*>(blocks.start + blockIdx.y * blocks.stride);
  const std::size_t step = std::size_t{gridDim.x} * kThreads;
#pragma unroll 4
  for (std::size_t i = thread_in_grid(); i < blocks.bytes / sizeof(Vector); i += step) {
    visit(vectors[i], i);
  }
}

dim3 grid_for(const Blocks& blocks) {
  constexpr std::size_t kBytesPerBlock = 8 * kThreads * kBlockAlignment;
  const std::size_t wanted = ceil_div(blocks.bytes, kBytesPerBlock);
  return {static_cast<unsigned>(std::clamp<std::size_t>(wanted, 1, 8192)),
          static_cast<unsigned>(blocks.count)};
}

__global__ void fill_kernel(Blocks blocks, unsigned word) {
  for_each_vector<uint4>(blocks, [&](uint4& to, std::size_t) { to = {word, word, word, word}; });
}

__global__ void copy_kernel(uint4* to, const uint4* from, std::size_t vectors) {
  const std::size_t i = thread_in_grid();
  if (i < vectors) to[i] = from[i];
}

__global__ void fingerprint_kernel(Blocks blocks, unsigned long long* sums) {
  unsigned long long sum = 0;
  for_each_vector<const ulonglong2>(blocks, [&](const ulonglong2 words, std::size_t i) {
    sum += mix(words.x, 2 * i) + mix(words.y, 2 * i + 1);
  });
  for (int distance = warpSize / 2; distance > 0; distance /= 2) {
    sum += __shfl_down_sync(~0U, sum, distance);
  }
  if (threadIdx.x % warpSize == 0) atomicAdd(sums + blockIdx.y, sum);
}

// The error may well be that of the kernel under test, launched just before.
void check_launches() { check(cudaGetLastError(), "a launch failed"); }

}  // namespace

void queue_fill(const Blocks& blocks, std::uint16_t pattern, cudaStream_t stream) {
  fill_kernel<<<grid_for(blocks), kThreads, 0, stream>>>(blocks, pattern * 0x10001U);
  check_launches();
}

void queue_copy(std::byte* to, const std::byte* from, std::size_t bytes, cudaStream_t stream) {
  const std::size_t vectors = bytes / sizeof(uint4);
  copy_kernel<<<ceil_div(vectors, kThreads), kThreads, 0, stream>>>(
      reinterpret_cast<uint4*>(to), reinterpret_cast<const uint4*>(from), vectors);
  check_launches();
}

void queue_fingerprints(const Blocks& blocks, std::uint64_t* sums, cudaStream_t stream) {
  fingerprint_kernel<<<grid_for(blocks), kThreads, 0, stream>>>(
      blocks, reinterpret_cast<unsigned long long*>(sums));
  check_launches();
}

}  // namespace opbench::cuda
