// Operators from cuDNN's graph API. They share a file because its headers take long to compile.

#include <cudnn_frontend.h>

#include "app/baselines/cudnn.hpp"
#include "app/spec/keys.hpp"
#include "kernels/attention_operator.hpp"
#include "kernels/row_norm_operators.hpp"
#include "reference/operator.hpp"
#include "reference/usage_error.hpp"

void* cudnn_frontend::cudnn_dlhandle = nullptr;

namespace opbench {
namespace {

namespace fe = cudnn_frontend;
using Tensor = std::shared_ptr<fe::graph::Tensor_attributes>;

fe::DataType_t data_type(Dtype dtype) {
  if (dtype == Dtype::f32) return fe::DataType_t::FLOAT;
  return dtype == Dtype::f16 ? fe::DataType_t::HALF : fe::DataType_t::BFLOAT16;
}

void require(const fe::error_t& status) {
  if (status.is_good()) return;
  const std::string message = status.err_msg.substr(0, status.err_msg.find('\n'));
  fail<std::runtime_error>("cuDNN has no kernel for this case: {}", message);
}

// A graph whose tensors are the operator's, by name.
class GraphBaseline : public cudnn::Baseline {
 public:
  explicit GraphBaseline(const Problem& problem)
      : op_(find_operator(problem.op)), problem_(problem), types_(op_.tensor_types(problem)) {
    fe::cudnn_dlhandle = cudnn::library().handle();
    graph.set_intermediate_data_type(fe::DataType_t::FLOAT)
        .set_compute_data_type(fe::DataType_t::FLOAT);
  }

  [[nodiscard]] std::size_t workspace_bytes() const override { return workspace_bytes_; }

  void launch(const Buffers& buffers) override {
    if (is_empty()) return;
    for (auto& [uid, pointer] : pointers_) pointer = buffers.tensors[uid - 1];
    require(graph.execute(handle_for(buffers), pointers_, buffers.workspace));
  }

 protected:
  // Four dimensions, with their strides.
  struct Layout {
    std::vector<std::int64_t> sizes;
    std::vector<std::int64_t> strides;
  };

  static Layout matrix(std::int64_t rows, std::int64_t cols) {
    return {{rows, cols, 1, 1}, {cols, 1, cols, cols}};
  }

  [[nodiscard]] bool is_empty() const { return element_count(problem_.shape) == 0; }

  // Null if the case leaves it out.
  Tensor input(const std::string& name, const Layout& layout) {
    if (problem_.absent.contains(name)) return nullptr;
    fe::graph::Tensor_attributes attributes;
    return graph.tensor(bind(attributes, name, layout));
  }

  void output(const Tensor& tensor, const std::string& name, const Layout& layout) {
    bind(*tensor, name, layout).set_output(true);
  }

  Tensor scalar(const char* attribute) {
    return graph.tensor(
        fe::graph::Tensor_attributes(static_cast<float>(problem_.attribute<double>(attribute))));
  }

  void build() {
    if (is_empty()) return;
    require(graph.build(cudnn::handle(), {fe::HeurMode_t::A, fe::HeurMode_t::FALLBACK}));
    std::int64_t bytes = 0;
    require(graph.get_workspace_size(bytes));
    workspace_bytes_ = bytes;
  }

  fe::graph::Graph graph;

 private:
  fe::graph::Tensor_attributes& bind(fe::graph::Tensor_attributes& tensor, const std::string& name,
                                     const Layout& layout) {
    const auto index =
        std::ranges::find(op_.tensors, name, &TensorInfo::name) - op_.tensors.begin();
    pointers_[index + 1] = nullptr;  // cuDNN takes an id of 0 for no tensor
    return tensor.set_uid(index + 1)
        .set_dim(layout.sizes)
        .set_stride(layout.strides)
        .set_data_type(data_type(types_.at(index).dtype));
  }

  const Operator& op_;
  Problem problem_;
  std::vector<TensorType> types_;
  std::unordered_map<std::int64_t, void*> pointers_;
  std::size_t workspace_bytes_ = 0;
};

class CudnnRowNorm final : public GraphBaseline {
 public:
  explicit CudnnRowNorm(const Problem& problem) : GraphBaseline(problem) {
    const RowNormProblem norm = as_row_norm(problem);
    const Layout whole = matrix(norm.rows, norm.cols);
    const Layout row = matrix(1, norm.cols);
    const Layout column = matrix(norm.rows, 1);
    const Tensor x = input("x", whole);
    const Tensor gamma = input("gamma", row);
    Tensor eps = scalar("eps");
    constexpr auto kWithStatistics = fe::NormFwdPhase_t::TRAINING;
    if (norm.centred) {
      const auto [y, mean, rstd] = graph.layernorm(
          x, gamma, input("beta", row),
          fe::graph::Layernorm_attributes().set_forward_phase(kWithStatistics).set_epsilon(eps));
      output(y, "y", whole);
      output(mean, "mean", column);
      output(rstd, "rstd", column);
    } else {
      const auto [y, rstd] = graph.rmsnorm(
          x, gamma,
          fe::graph::Rmsnorm_attributes().set_forward_phase(kWithStatistics).set_epsilon(eps));
      output(y, "y", whole);
      output(rstd, "rstd", column);
    }
    build();
  }
};

class CudnnRowGradient final : public GraphBaseline {
 public:
  explicit CudnnRowGradient(const Problem& problem) : GraphBaseline(problem) {
    if (!problem.absent.empty() || is_empty())
      throw std::runtime_error("cuDNN needs some rows, and all the gradients");
    const AxisView view = problem.row_view();
    const Layout whole = matrix(view.outer, view.dim);
    const Layout row = matrix(1, view.dim);
    const Layout column = matrix(view.outer, 1);
    const Tensor dy = input("dy", whole);
    const Tensor x = input("x", whole);
    const Tensor gamma = input("gamma", row);
    const Tensor rstd = input("rstd", column);
    const auto [dx, dgamma, dbeta] =
        problem.op.starts_with("rms")
            ? graph.rmsnorm_backward(dy, x, gamma, rstd,
                                     fe::graph::Rmsnorm_backward_attributes().has_dbias(false))
            : graph.layernorm_backward(
                  dy, x, gamma,
                  fe::graph::Layernorm_backward_attributes().set_saved_mean_and_inv_variance(
                      input("mean", column), rstd));
    output(dx, "dx", whole);
    output(dgamma, "dgamma", row);
    if (dbeta) output(dbeta, "dbeta", row);
    build();
  }
};

class CudnnAttention final : public GraphBaseline {
 public:
  explicit CudnnAttention(const Problem& problem) : GraphBaseline(problem) {
    const AttentionProblem a = as_attention(problem);
    if (a.dtype == Dtype::f32) throw std::runtime_error("cuDNN's attention has no f32");
    if (a.mask == MaskType::boolean)
      throw std::runtime_error("cuDNN's attention takes only additive masks");
    auto attributes = fe::graph::SDPA_attributes().set_generate_stats(false).set_attn_scale(
        static_cast<float>(a.scale));
    if (a.causal == Causal::top_left) attributes.set_causal_mask(true);
    if (a.causal == Causal::bottom_right) attributes.set_causal_mask_bottom_right(true);
    if (a.mask == MaskType::additive)
      attributes.set_bias(input("mask", dense(attention_mask_shape(problem))));
    const auto [y, statistics] =
        graph.sdpa(input("q", dense(attention_shape(problem.shape))),
                   input("k", dense({a.batch, a.kv_heads, a.keys, a.head_dim})),
                   input("v", dense({a.batch, a.kv_heads, a.keys, a.v_dim})), attributes);
    output(y, "y", dense({a.batch, a.kv_heads * a.group, a.queries, a.v_dim}));
    graph.set_io_data_type(data_type(a.dtype));
    build();
  }

 private:
  static Layout dense(const Shape& sizes) {
    return {sizes, {sizes[1] * sizes[2] * sizes[3], sizes[2] * sizes[3], sizes[3], 1}};
  }
};

const Registration<Provider> attention({"cudnn",
                                        "cuda",
                                        {kAttentionOperator},
                                        make_implementation<CudnnAttention>,
                                        {Dtype::f16, Dtype::bf16}});
const Registration<Provider> row_gradients({"cudnn",
                                            "cuda",
                                            {"layer_norm_backward", "rms_norm_backward"},
                                            make_implementation<CudnnRowGradient>});
const Registration<Provider> row_norms(
    {"cudnn", "cuda", {"layer_norm", "rms_norm"}, make_implementation<CudnnRowNorm>});

}  // namespace
}  // namespace opbench
