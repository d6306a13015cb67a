#include "kernels/cuda/attention/hopper/start.cuh"

#include "kernels/cuda/global_memory.cuh"
#include "kernels/cuda/start_kernel.cuh"

namespace opbench::cuda {
namespace {

constexpr int kThreads = 256;

struct Padding {
  const __half* from;  // or any other type of 16 bits
  Vector<__half>* to;
  std::int64_t rows;
  int columns;
  Divisor vectors;  // in a row
  int block_rows = std::max(1, 4 * kThreads / vectors.value);
  std::int64_t blocks = ceil_div(rows, block_rows);
};

struct Paddings {
  Padding of[3];
};

// Copies q, k and v so that each row starts on a vector boundary.
__global__ void __launch_bounds__(kThreads) pad_rows_kernel(const __grid_constant__ Paddings all) {
  std::int64_t block = blockIdx.x;
  const Padding* own = all.of;
  for (; block >= own->blocks; ++own) block -= own->blocks;
  const std::int64_t first_row = block * own->block_rows;
  const int count = static_cast<int>(min(own->rows - first_row, std::int64_t{own->block_rows})) *
                    own->vectors.value;
  wait_for_previous_kernel();
#pragma unroll 4
  for (int i = threadIdx.x; i < count; i += kThreads) {
    const auto [row, place] = own->vectors.divide(i);
    const __half* from = own->from + (first_row + row) * own->columns + 8 * place;
    Vector<__half> vector{};
#pragma unroll
    for (int j = 0; j < 8; ++j) {
      if (8 * place + j < own->columns) insert(vector, j, load_pack<1>(from + j));
    }
    own->to[first_row * own->vectors.value + i] = vector;
  }
}

void pad_rows(const AttentionProblem& problem, const HopperOperands& from, const HopperOperands& to,
              cudaStream_t stream) {
  const auto padding = [&](int which, std::int64_t rows, std::int64_t columns) {
    return Padding{static_cast<const __half*>(from[which]),
                   static_cast<Vector<__half>*>(const_cast<void*>(to[which])),
                   problem.heads() * rows, static_cast<int>(columns),
                   Divisor(static_cast<int>(ceil_div(columns, 8)))};
  };
  const Paddings all{{padding(0, problem.rows(), problem.head_dim),
                      padding(1, problem.keys, problem.head_dim),
                      padding(2, problem.keys, problem.v_dim)}};
  start_kernel(
      Plan{.threads = kThreads, .groups = all.of[0].blocks + all.of[1].blocks + all.of[2].blocks},
      stream, pad_rows_kernel, all);
}

}  // namespace

const int* start_hopper(AttentionArguments& arguments, const AttentionPlan& plan, void* workspace,
                        cudaStream_t stream) {
  const AttentionProblem& problem = arguments.problem;
  const HopperOperands given{arguments.tensors.q, arguments.tensors.k, arguments.tensors.v};
  HopperOperands operands = given;
  if (plan.copies_operands) {
    std::ranges::transform(
        AttentionWorkspace(problem, plan).copies, operands.begin(),
        [&](std::size_t offset) { return static_cast<char*>(workspace) + offset; });
  }
  const int* is_too_wide = nullptr;
  if (problem.dtype == Dtype::f32) {
    is_too_wide = split_into_parts(arguments, plan, workspace, stream);
  } else if (plan.copies_operands) {
    pad_rows(problem, given, operands, stream);
  }
  with_element_type(problem.dtype,
                    [&]<class T>(T) { start_hopper_tile<T>(arguments, plan, operands, stream); });
  return is_too_wide;
}

}  // namespace opbench::cuda
