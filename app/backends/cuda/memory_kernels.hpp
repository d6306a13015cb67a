#pragma once

// The harness's own kernels. See Backend for what each does.

#include <cuda_runtime_api.h>

#include <cstdint>

#include "app/backends/backend.hpp"

namespace opbench::cuda {

void queue_fill(const Blocks& blocks, std::uint16_t pattern, cudaStream_t stream);
void queue_copy(std::byte* to, const std::byte* from, std::size_t bytes, cudaStream_t stream);
// Adds to `sums`, in device memory.
void queue_fingerprints(const Blocks& blocks, std::uint64_t* sums, cudaStream_t stream);

}  // namespace opbench::cuda
