// The bound must pass what a fused kernel does, and stay sharp over thousands of keys.

#include <Eigen/Core>
#include <bit>

#include "app/verify/verify.hpp"
#include "kernels/attention_operator.hpp"
#include "reference/attention.hpp"
#include "reference/number_format.hpp"
#include "tests/support/backend_test.hpp"

namespace opbench::test {
namespace {

using std::int64_t;

struct Flaws {
  int64_t dropped_from = -1;  // the first of 64 keys
  int64_t extra_keys = 0;
  float scale = 1;
  bool has_tf32_scores = false;
  bool has_tf32_values = false;
};

float as_tf32(float value) {
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(value) + 0x1000) & 0xffffe000U);
}

float rounded(Dtype dtype, float value) {
  if (dtype == Dtype::f32) return value;
  return dtype == Dtype::f16 ? static_cast<float>(Eigen::half(value))
                             : static_cast<float>(Eigen::bfloat16(value));
}

// With a column for each row.
Eigen::MatrixXf matrix_of(const HostTensor& tensor, bool in_tf32) {
  Eigen::MatrixXf matrix(tensor.type.shape[1], tensor.type.shape[0]);
  for (int64_t i = 0; i < matrix.size(); ++i) matrix(i) = static_cast<float>(tensor.at(i));
  return in_tf32 ? matrix.unaryExpr(&as_tf32).eval() : matrix;
}

// One head in f32, a key after another, with its weights rounded to the dtype.
Verdict verdict_on(const std::string& line, const Flaws& flaws,
                   const std::function<void(std::span<const HostTensor>)>& edit = {}) {
  const Case test = case_from("attention " + line);
  const std::vector<HostTensor> tensors = tensors_for(test);
  if (edit) edit(tensors);
  const AttentionProblem problem = as_attention(test.problem);
  const Eigen::MatrixXf values = matrix_of(tensors[attention::kV], flaws.has_tf32_values);
  const Eigen::MatrixXf scores =
      matrix_of(tensors[attention::kK], flaws.has_tf32_scores).transpose() *
      matrix_of(tensors[attention::kQ], flaws.has_tf32_scores) *
      (static_cast<float>(problem.scale) * flaws.scale);
  for (int64_t query = 0; query < problem.queries; ++query) {
    const int64_t keys = std::min(problem.visible_keys(query) + flaws.extra_keys, problem.keys);
    const float max = scores.col(query).head(keys).maxCoeff();
    Eigen::VectorXf result = Eigen::VectorXf::Zero(problem.v_dim);
    float sum = 0;
    for (int64_t key = 0; key < keys; ++key) {
      if (key / 64 * 64 == flaws.dropped_from) continue;
      const float weight = std::exp(scores(key, query) - max);
      sum += weight;
      result += rounded(problem.dtype, weight) * values.col(key);
    }
    const Eigen::VectorXd y = (result / sum).cast<double>();
    round_into(problem.dtype, {y.data(), static_cast<std::size_t>(y.size())},
               tensors[attention::kY].data() + bytes_of(problem.dtype, query * problem.v_dim));
  }
  return verify(test, tensors);
}

TEST(AttentionBound, AcceptsOrdinaryArithmetic) {
  for (const char* dtype : {"f32", "f16", "bf16"}) {
    for (const char* fill : {"normal", "positive", "wide", "offset", "apart", "small"}) {
      const std::string line =
          std::string("shape=32x128 kv_len=4096 dtype=") + dtype + " fill=" + fill;
      EXPECT_LT(verdict_on(line, {}).errors.ratio, 0.7) << line;
    }
  }
}

TEST(AttentionBound, AcceptsTheLikeErrorsOfRepeatedKeys) {
  // Two tokens repeat all the way, and their values cancel.
  const auto repeat = [](std::span<const HostTensor> tensors) {
    for (const auto which : {attention::kK, attention::kV}) {
      for (int64_t key = 2; key < 4096; ++key)
        std::copy_n(tensors[which].data() + key % 2 * 128, 128, tensors[which].data() + key * 128);
    }
  };
  EXPECT_EQ(verdict_on("shape=64x64 kv_len=4096 dtype=bf16", {}, repeat).fault, "");
}

TEST(AttentionBound, RejectsSmallFaultsAt4096KeysInBf16) {
  const std::string line = "shape=32x128 kv_len=4096 dtype=bf16 causal=bottom_right";
  EXPECT_GT(verdict_on(line, {.dropped_from = 1024}).errors.ratio, 10);
  EXPECT_GT(verdict_on(line, {.extra_keys = 1}).errors.ratio, 2);
  EXPECT_GT(verdict_on(line, {.extra_keys = -1}).errors.ratio, 2);
  EXPECT_GT(verdict_on(line, {.scale = 1.01F}).errors.ratio, 1.5);
}

TEST(AttentionBound, RejectsTf32InEitherProduct) {
  for (const char* line : {"shape=32x128 kv_len=4096", "shape=32x128 kv_len=1024 scale=1",
                           "shape=16x1024 kv_len=1024", "shape=8x64 kv_len=32768"}) {
    EXPECT_GT(verdict_on(line, {.has_tf32_scores = true}).errors.ratio, 2) << line;
    EXPECT_GT(verdict_on(line, {.has_tf32_values = true}).errors.ratio, 2) << line;
  }
}

}  // namespace
}  // namespace opbench::test
