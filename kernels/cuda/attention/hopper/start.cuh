#pragma once

#include <cuda_runtime_api.h>

#include "kernels/cuda/attention/arguments.cuh"

namespace opbench::cuda {

// For f32 it gives the arguments their units, and returns a flag on the device that says whether
// the results must be worked out another way.
const int* start_hopper(AttentionArguments& arguments, const AttentionPlan& plan, void* workspace,
                        cudaStream_t stream);

// Leaves the parts of f32 tensors in the workspace, and returns that flag.
const int* split_into_parts(AttentionArguments& arguments, const AttentionPlan& plan,
                            void* workspace, cudaStream_t stream);

// The 16-bit matrices that it multiplies: q, k and v, or their parts.
using HopperOperands = std::array<const void*, 3>;

// Each is built apart, to share out the time that they take to compile.
template <class T>
void start_hopper_tile(const AttentionArguments& arguments, const AttentionPlan& plan,
                       const HopperOperands& operands, cudaStream_t stream);

}  // namespace opbench::cuda
