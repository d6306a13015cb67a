#include "kernels/cuda/attention/hopper/start_tile.cuh"

namespace opbench::cuda {

template void start_hopper_tile<__half>(const AttentionArguments&, const AttentionPlan&,
                                        const HopperOperands&, cudaStream_t);

}  // namespace opbench::cuda
