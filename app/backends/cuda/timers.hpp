#pragma once

#include <cuda_runtime_api.h>

#include "app/backends/backend.hpp"

namespace opbench::cuda {

// The whole batch and both events are one graph, so the host's launch speed plays no part.
// Throws NotCapturable if the batch cannot be captured.
Timer graph_timer(const Batch& batch, cudaStream_t stream);

// The time for which CUPTI saw the device busy, on any stream. Gaps between launches do not count.
bool has_activity_records();
Timer activity_timer(const Batch& batch);

// Plain launches between two events, with a wait for all streams before the second.
Timer stream_timer(const Batch& batch, cudaStream_t stream);

}  // namespace opbench::cuda
