// Attention unfused: two f32 products by cuBLAS, with our softmax between them. The scores of as
// many heads as fit in kMostScores go through the workspace at a time.

#include <cublas_v2.h>

#include <memory>

#include "app/system/shared_library.hpp"
#include "kernels/attention_operator.hpp"
#include "kernels/cuda/check.hpp"
#include "kernels/cuda/softmax.hpp"
#include "kernels/implementation.hpp"

#define OPBENCH_CUBLAS(function) OPBENCH_FIND(cublas(), function)

namespace opbench {
namespace {

using std::int64_t;

constexpr int64_t kMostScores = 1 << 28;
constexpr std::size_t kCublasBytes = 32 << 20;  // what its manual advises for Hopper
constexpr int kThreads = 256;

const SharedLibrary& cublas() try {
  static const SharedLibrary library(("libcublas.so." + std::to_string(CUBLAS_VER_MAJOR)).c_str());
  return library;
} catch (const std::runtime_error& error) {
  throw std::runtime_error(std::string("cuBLAS is not installed (") + error.what() + ")");
}

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw std::runtime_error(OPBENCH_CUBLAS(cublasGetStatusString)(status));
}

cublasHandle_t shared_handle() {
  static auto* const handle = [] {
    cublasHandle_t created = nullptr;
    check(OPBENCH_CUBLAS(cublasCreate_v2)(&created));
    return created;
  }();
  return handle;
}

// A block for each row. It notes whether the row has any key left.
__global__ void mask_scores(const AttentionProblem problem, const void* mask, int64_t first_head,
                            float* scores, bool* has_keys) {
  const int64_t row = blockIdx.x % problem.rows();
  const int64_t visible = problem.visible_keys(row % problem.queries);
  const int64_t start = problem.mask_offset(first_head + blockIdx.x / problem.rows(), row);
  scores += blockIdx.x * problem.keys;
  bool any = visible > 0 && mask == nullptr;
  for (int64_t key = visible + threadIdx.x; key < problem.keys; key += kThreads)
    scores[key] = -INFINITY;
  for (int64_t key = threadIdx.x; mask != nullptr && key < visible; key += kThreads) {
    const int64_t at = start + key * problem.mask_strides.key;
    float addend = -INFINITY;
    if (problem.mask == MaskType::additive) {
      addend = static_cast<const float*>(mask)[at];
    } else if (static_cast<const bool*>(mask)[at]) {
      addend = 0;
    }
    if (addend != 0) scores[key] += addend;
    any = any || addend != -INFINITY;
  }
  any = __syncthreads_or(any ? 1 : 0) != 0;
  if (threadIdx.x == 0) has_keys[blockIdx.x] = any;
}

__global__ void clear_empty_rows(const bool* has_keys, int64_t rows, int64_t columns, float* y) {
  const int64_t row = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (row >= rows || has_keys[row]) return;
  for (int64_t column = 0; column < columns; ++column) y[row * columns + column] = 0;
}

class CublasAttention final : public Implementation {
 public:
  explicit CublasAttention(const Problem& problem)
      : problem_(as_attention(problem)), bind_(attention_binding(problem)) {
    if (problem_.dtype != Dtype::f32) throw std::runtime_error("this baseline is for f32");
    const int64_t scores = problem_.rows() * problem_.keys;
    if (problem_.heads() * scores == 0 || scores > INT32_MAX)
      throw std::runtime_error("this baseline takes 1 to 2^31 scores for each head of k");
    heads_ = std::clamp<int64_t>(kMostScores / scores, 1, problem_.heads());
    while (problem_.heads() % heads_ != 0) --heads_;
    softmax_ = std::make_unique<cuda::Softmax>(SoftmaxProblem{
        SoftmaxKind::softmax, Dtype::f32, {heads_ * problem_.rows(), problem_.keys, 1}});
    score_bytes_ = round_up(heads_ * scores * sizeof(float), 256);
    flag_bytes_ = round_up(heads_ * problem_.rows(), 256);
  }

  [[nodiscard]] std::size_t workspace_bytes() const override {
    return kCublasBytes + 2 * score_bytes_ + flag_bytes_ + softmax_->workspace_bytes();
  }

  [[nodiscard]] Library library() const override {
    int version = 0;
    check(OPBENCH_CUBLAS(cublasGetVersion_v2)(handle_, &version));
    return {"cublas", std::to_string(version / 10000) + "." + std::to_string(version / 100 % 100) +
                          "." + std::to_string(version % 100)};
  }

  void launch(const Buffers& buffers) override {
    const AttentionTensors t = bind_(buffers.tensors);
    auto* stream = static_cast<cudaStream_t>(buffers.stream);
    char* memory = static_cast<char*>(buffers.workspace) + kCublasBytes;
    auto* scores = reinterpret_cast<float*>(memory);
    auto* weights = reinterpret_cast<float*>(memory + score_bytes_);
    auto* has_keys = reinterpret_cast<bool*>(memory + 2 * score_bytes_);
    check(set_stream_(handle_, stream));
    check(set_workspace_(handle_, buffers.workspace, kCublasBytes));
    const int64_t keys = problem_.keys;
    const int64_t head_dim = problem_.head_dim;
    const int64_t v_dim = problem_.v_dim;
    const int64_t rows = problem_.rows();
    const bool is_masked = problem_.mask != MaskType::none || problem_.visible_keys(0) < keys;
    for (int64_t head = 0; head < problem_.heads(); head += heads_) {
      const auto of_head = [&](const void* tensor, int64_t size) {
        return static_cast<const float*>(tensor) + head * size;
      };
      float* y = static_cast<float*>(t.y) + head * rows * v_dim;
      multiply(CUBLAS_OP_T, keys, head_dim, static_cast<float>(problem_.scale),
               of_head(t.k, keys * head_dim), of_head(t.q, rows * head_dim), scores);
      if (is_masked)
        mask_scores<<<heads_ * rows, kThreads, 0, stream>>>(problem_, t.mask, head, scores,
                                                            has_keys);
      (*softmax_)(scores, weights, has_keys + flag_bytes_, stream);
      multiply(CUBLAS_OP_N, v_dim, keys, 1, of_head(t.v, keys * v_dim), weights, y);
      if (is_masked)
        clear_empty_rows<<<ceil_div(heads_ * rows, kThreads), kThreads, 0, stream>>>(
            has_keys, heads_ * rows, v_dim, y);
    }
    cuda::check(cudaGetLastError(), "masking the scores");
  }

 private:
  // cuBLAS sees each matrix transposed, so the one with the rows of q comes second.
  void multiply(cublasOperation_t operation, int64_t columns, int64_t depth, float scale,
                const float* right, const float* left, float* result) const {
    const float zero = 0;
    const int64_t rows = problem_.rows();
    check(multiply_(handle_, operation, CUBLAS_OP_N, columns, rows, depth, &scale, right,
                    operation == CUBLAS_OP_T ? depth : columns, columns * depth, left, depth,
                    rows * depth, &zero, result, columns, rows * columns, heads_));
  }

  AttentionProblem problem_;
  Binding<AttentionTensors> bind_;
  int64_t heads_ = 0;  // at a time
  std::unique_ptr<cuda::Softmax> softmax_;
  std::size_t score_bytes_ = 0;
  std::size_t flag_bytes_ = 0;
  cublasHandle_t handle_ = shared_handle();
  decltype(&cublasSetStream_v2) set_stream_ = OPBENCH_CUBLAS(cublasSetStream_v2);
  decltype(&cublasSetWorkspace_v2) set_workspace_ = OPBENCH_CUBLAS(cublasSetWorkspace_v2);
  decltype(&cublasSgemmStridedBatched_64) multiply_ = OPBENCH_CUBLAS(cublasSgemmStridedBatched_64);
};

const Registration<Provider> registration(
    {"cublas", "cuda", {kAttentionOperator}, make_implementation<CublasAttention>, {Dtype::f32}});

}  // namespace
}  // namespace opbench
