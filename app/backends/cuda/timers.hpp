#pragma once

#include <cuda_runtime_api.h>

#include "app/backends/backend.hpp"

namespace opbench::cuda {

// The whole batch and both events are one graph, so the host's launch speed plays no part.
// Throws UnsuitableMethod if the batch cannot be captured.
Timer graph_timer(const Batch& batch, cudaStream_t stream);

// Plain launches between two events.
Timer stream_timer(const Batch& batch, cudaStream_t stream);

}  // namespace opbench::cuda
