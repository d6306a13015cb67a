// Splits f32 tensors into high and low f16 parts, which together keep 22 bits.
//
// Powers of two bring them into f16's range. Each column of k and of v has a unit, from its largest
// value. q is multiplied by k's units, which leaves the products as they were, and then each of its
// rows has a unit. A value keeps all its bits down to 2^-15 units; where smaller ones could matter,
// a flag is set.

#include "kernels/cuda/attention/fragments.cuh"
#include "kernels/cuda/attention/hopper/start.cuh"
#include "kernels/cuda/global_memory.cuh"
#include "kernels/cuda/merge_columns.cuh"
#include "kernels/cuda/start_kernel.cuh"

namespace opbench::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int kRun = 8;       // columns for each thread
constexpr int kRowsEach = 4;  // at a time
// Up to this product of q, k and the scale, what is lost of small values stays under a rounding of
// a weight.
constexpr float kLargestTerm = 4096;

enum Which : std::uint8_t { kQ, kK, kV };

struct Matrices {
  const float* values;
  __half* parts;  // for each head, a matrix of high parts and one of low parts
  int rows;
  int columns;
  int lane_bits;  // of the threads that share a row
  int blocks;     // for each head
  bool has_vectors;

  __host__ __device__ int rows_at_once() const { return kRowsEach * (kThreads >> lane_bits); }
  __device__ int own_column() const { return (threadIdx.x & ((1 << lane_bits) - 1)) * kRun; }
  __device__ int own_row(int first, int i) const {
    return first + (threadIdx.x >> lane_bits) * kRowsEach + i;
  }

  // With zeros outside.
  __device__ void load(int head, int first_row, Floats<kRun> (&runs)[kRowsEach]) const {
    for_count<kRowsEach>([&](int i) {
      const int row = own_row(first_row, i);
      const float* from = values + (std::int64_t{head} * rows + row) * columns + own_column();
      const int count = row < rows ? columns - own_column() : 0;
      if (has_vectors && count >= kRun) {
        runs[i] = widen(load_pack<kRun>(from));
      } else {
        for_each(runs[i], [&](float& value, int j) { value = j < count ? from[j] : 0; });
      }
    });
  }

  __device__ void store(int head, int row, Floats<kRun> run) const {
    if (row >= rows || own_column() >= columns) return;
    const std::int64_t pitch = round_up(columns, kRun);
    __half* to = parts + (std::int64_t{2} * head * rows + row) * pitch + own_column();
    for_each(run, [](float& value, int) { value *= kPartLift; });
    const Vector<__half> high = narrow<__half>(run);
    const Floats<kRun> kept = widen(high);
    for_each(run, [&](float& value, int i) { value -= kept[i]; });
    store_pack(to, high);
    store_pack(to + rows * pitch, narrow<__half>(run));
  }
};

struct SplitArguments {
  Matrices matrices[3];
  int unit_parts;
  float scale;
  int unit_pitch;
  std::uint32_t* column_exponents;  // the largest, as bytes: [head, k or v, part, column]
  float* row_units;
  float* column_units;
  int* is_too_wide;

  __device__ std::uint32_t* exponents_of(int head, int which, int part) const {
    return column_exponents +
           ((std::int64_t{2} * head + (which == kV ? 1 : 0)) * unit_parts + part) *
               (unit_pitch / 4);
  }
};

// Those of four columns. It is a statistic for merge_columns.
struct Exponents {
  std::uint32_t bytes = 0;

  __device__ void join(Exponents part) { bytes = __vmaxu4(bytes, part.bytes); }
  __device__ Exponents across(const Lanes& lanes) const {
    Exponents all = *this;
    for (int distance = 1; distance < lanes.count; distance *= 2)
      all.join({__shfl_xor_sync(~0U, all.bytes, distance)});
    return all;
  }
};

__device__ unsigned exponent_of(float magnitude) { return __float_as_uint(magnitude) >> 23; }

// Its power of two, such that the reciprocal is a normal number too.
__device__ float unit_of(unsigned exponent) {
  return __uint_as_float(min(max(exponent, 1U), 253U) << 23);
}

__global__ void __launch_bounds__(kThreads)
    column_exponents_kernel(const __grid_constant__ SplitArguments arguments) {
  __shared__ uint2 of_threads[kThreads];
  const Which which = blockIdx.x % 2 == 0 ? kK : kV;
  const int part = blockIdx.x / 2 % arguments.unit_parts;
  const int head = blockIdx.x / 2 / arguments.unit_parts;
  const Matrices& matrices = arguments.matrices[which];
  wait_for_previous_kernel();
  if (blockIdx.x == 0 && threadIdx.x == 0) *arguments.is_too_wide = 0;
  Floats<kRun> own{};
#pragma unroll 2
  for (int first = part * matrices.rows_at_once(); first < matrices.rows;
       first += arguments.unit_parts * matrices.rows_at_once()) {
    Floats<kRun> runs[kRowsEach];
    matrices.load(head, first, runs);
    for (const Floats<kRun>& run : runs)
      for_each(own, [&](float& most, int i) { most = fmaxf(most, fabsf(run[i])); });
  }
  std::uint32_t words[2]{};
  for_each(own, [&](float most, int i) { words[i / 4] |= exponent_of(most) << i % 4 * 8; });
  of_threads[threadIdx.x] = {words[0], words[1]};
  __syncthreads();
  const int quads = 2 << matrices.lane_bits;
  merge_columns<Exponents>(
      quads, kThreads >> matrices.lane_bits, min(kThreads / quads, kWarp),
      [&](int row, int quad) {
        return Exponents{reinterpret_cast<std::uint32_t*>(of_threads)[row * quads + quad]};
      },
      [&](int quad, Exponents all) {
        arguments.exponents_of(head, which, part)[quad] = all.bytes;
      });
}

// All the block's threads must take part.
__device__ void scale_queries(const SplitArguments& arguments, int head, int first_row,
                              const Floats<kRun>& units, Floats<kRun> (&runs)[kRowsEach]) {
  __shared__ float of_warps[kRowsEach][kThreads / kWarp];
  const Matrices& q = arguments.matrices[kQ];
  const int warps = 1 << q.lane_bits >> 5;  // that share a row, if any do
  float most[kRowsEach]{};
  for_count<kRowsEach>([&](int i) {
    for_each(runs[i],
             [&](float& value, int j) { most[i] = fmaxf(most[i], fabsf(value *= units[j])); });
    most[i] = Lanes{min(1 << q.lane_bits, kWarp)}.max(most[i]);
    if (warps > 1 && threadIdx.x % kWarp == 0) of_warps[i][threadIdx.x / kWarp] = most[i];
  });
  if (warps > 1) __syncthreads();
  for_count<kRowsEach>([&](int i) {
    for (int other = 1; other < warps; ++other)
      most[i] = fmaxf(most[i], of_warps[i][threadIdx.x / kWarp ^ other]);
    const float unit = unit_of(exponent_of(most[i]));
    for_each(runs[i], [share = reciprocal(unit)](float& value, int) { value *= share; });
    const int row = q.own_row(first_row, i);
    if (row >= q.rows || q.own_column() > 0) return;
    arguments.row_units[std::int64_t{head} * q.rows + row] = unit / (kPartLift * kPartLift);
    // A huge scale would show what a tiny unit loses as it is lowered.
    if (most[i] * fabsf(arguments.scale) > kLargestTerm || fabsf(arguments.scale) > 0x1p64F)
      *arguments.is_too_wide = 1;
  });
}

// Gives the number of values that lose bits.
__device__ int scale_columns(Floats<kRun> units, Floats<kRun> (&runs)[kRowsEach]) {
  for_each(units, [](float& unit, int) { unit = reciprocal(unit); });
  int tiny = 0;
  for_count<kRowsEach>([&](int i) {
    for_each(runs[i], [&](float& value, int j) {
      tiny += value != 0 && fabsf(value * units[j]) < 0x1p-15F ? 1 : 0;
      value *= units[j];
    });
  });
  return tiny;
}

__global__ void __launch_bounds__(kThreads)
    split_parts_kernel(const __grid_constant__ SplitArguments arguments, const Divisor blocks) {
  __shared__ std::uint32_t exponents[kWidestSplit / 4];
  // The last heads first, as those are still in L2.
  const auto place = blocks.divide(gridDim.x - 1 - blockIdx.x);
  const int head = place.quotient;
  int block = place.remainder;
  int which = kQ;
  for (; block >= arguments.matrices[which].blocks; ++which)
    block -= arguments.matrices[which].blocks;
  const Matrices& matrices = arguments.matrices[which];
  const int first_row = block * matrices.rows_at_once();
  const int quads = 2 << matrices.lane_bits;
  // The kernel before only reads these tensors, and has waited for whatever wrote them.
  Floats<kRun> runs[kRowsEach];
  matrices.load(head, first_row, runs);
  wait_for_previous_kernel();
  merge_columns<Exponents>(
      quads, arguments.unit_parts, min(kThreads / quads, kMostUnitParts / 4),
      [&](int part, int quad) {
        return Exponents{arguments.exponents_of(head, which, part)[quad]};
      },
      [&](int quad, Exponents all) { exponents[quad] = all.bytes; });
  __syncthreads();
  Floats<kRun> units;
  for_each(units, [&](float& unit, int i) {
    unit = unit_of(exponents[matrices.own_column() / 4 + i / 4] >> i % 4 * 8 & 0xff);
  });
  if (which == kQ) {
    scale_queries(arguments, head, first_row, units, runs);
  } else {
    // One here and there is chance. Several together are a row or column on a scale of its own.
    const int own_values = min(matrices.rows, kRowsEach) * min(matrices.columns, kRun);
    if (scale_columns(units, runs) >= (own_values < 4 ? 1 : 4) && which == kV)
      *arguments.is_too_wide = 1;
  }
  if (which == kV && matrices.own_row(first_row, 0) == 0)
    store_pack(
        arguments.column_units + std::int64_t{head} * arguments.unit_pitch + matrices.own_column(),
        narrow<float>(units));
  for_count<kRowsEach>(
      [&](int i) { matrices.store(head, matrices.own_row(first_row, i), runs[i]); });
}

Matrices describe_matrices(const void* values, void* parts, int rows, int columns) {
  Matrices matrices{static_cast<const float*>(values),
                    static_cast<__half*>(parts),
                    rows,
                    columns,
                    static_cast<int>(std::bit_width(static_cast<unsigned>(columns - 1) / kRun)),
                    0,
                    is_vector_aligned(values) && columns % 4 == 0};
  matrices.blocks = ceil_div(rows, matrices.rows_at_once());
  return matrices;
}

}  // namespace

const int* split_into_parts(AttentionArguments& arguments, const AttentionPlan& plan,
                            void* workspace, cudaStream_t stream) {
  const AttentionTensors& t = arguments.tensors;
  const AttentionWorkspace layout(arguments.problem, plan);
  const auto at = [&](std::size_t offset) {
    return reinterpret_cast<float*>(static_cast<char*>(workspace) + offset);
  };
  const SplitArguments split{
      {describe_matrices(t.q, at(layout.copies[kQ]), arguments.rows, arguments.head_dim),
       describe_matrices(t.k, at(layout.copies[kK]), arguments.keys, arguments.head_dim),
       describe_matrices(t.v, at(layout.copies[kV]), arguments.keys, arguments.v_dim)},
      layout.unit_parts,
      arguments.scale,
      arguments.unit_pitch,
      reinterpret_cast<std::uint32_t*>(at(layout.column_exponents)),
      at(layout.row_units),
      at(layout.column_units),
      reinterpret_cast<int*>(at(layout.is_too_wide))};
  const auto& [q, k, v] = split.matrices;
  const std::int64_t heads = arguments.problem.heads();
  const Divisor blocks(q.blocks + k.blocks + v.blocks);
  start_kernel(Plan{.threads = kThreads, .groups = 2 * heads * layout.unit_parts}, stream,
               column_exponents_kernel, split);
  start_kernel(Plan{.threads = kThreads, .groups = heads * blocks.value}, stream,
               split_parts_kernel, split, blocks);
  arguments.row_units = split.row_units;
  arguments.column_units = split.column_units;
  return split.is_too_wide;
}

}  // namespace opbench::cuda
