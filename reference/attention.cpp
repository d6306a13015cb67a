// What attention takes and gives. attention_result.cpp has its result and bound.

#include "reference/attention.hpp"

#include <cmath>

#include "kernels/attention_operator.hpp"
#include "reference/slices.hpp"
#include "reference/usage_error.hpp"

namespace opbench::attention {
namespace {

using std::int64_t;
using Attributes = std::map<std::string, AttributeValue>;

constexpr std::string_view kMaskLetters = "BHLS";

std::vector<TensorType> tensor_types(const Problem& problem) {
  if (problem.shape.size() != 2 && problem.shape.size() != 4)
    fail("attention takes a shape of LxD for one head, or BxHxLxD");
  const int64_t heads = attention_shape(problem.shape)[1];
  const AttentionProblem a = as_attention(problem);
  if (a.head_dim == 0 || a.v_dim < 1) fail("attention needs a head size and v_dim of at least 1");
  if (a.keys < 0) fail("kv_len must not be negative");
  if (a.kv_heads < 0 || a.kv_heads * a.group != heads)
    fail("kv_heads must divide the {} query heads, and {} does not", heads, a.kv_heads);
  if (std::abs(a.scale) > std::numeric_limits<float>::max())
    fail("scale is beyond the range of f32");
  const auto like_q = [&](Shape shape, Dtype dtype) {
    double elements = 1;
    for (const int64_t size : shape) elements *= static_cast<double>(std::max<int64_t>(size, 1));
    if (elements > kMaxElements) fail("a tensor would have over {} elements", kMaxElements);
    shape.erase(shape.begin(), shape.end() - std::ssize(problem.shape));
    return TensorType{shape, dtype};
  };
  return {{problem.shape, a.dtype},
          like_q({a.batch, a.kv_heads, a.keys, a.head_dim}, a.dtype),
          like_q({a.batch, a.kv_heads, a.keys, a.v_dim}, a.dtype),
          like_q(a.mask == MaskType::none ? Shape(4, 1) : attention_mask_shape(problem),
                 a.mask == MaskType::boolean ? Dtype::boolean : a.dtype),
          like_q({a.batch, heads, a.queries, a.v_dim}, a.dtype)};
}

// A kernel may skip a forbidden key or multiply it by 0, which differ unless it is finite.
void refuse_undefined_values(const Problem& /*problem*/, std::span<const HostTensor> tensors,
                             const ReferenceSink& /*sink*/) {
  for (const Tensor which : {kQ, kK, kV}) {
    const HostTensor& tensor = tensors[which];
    int undefined = 0;
#pragma omp parallel for reduction(| : undefined) if (tensor.type.elements() > 1 << 14)
    for (int64_t i = 0; i < tensor.type.elements(); ++i) {
      const double value = tensor.at(i);
      if (std::isinf(value) || (which != kQ && std::isnan(value))) undefined = 1;
    }
    if (undefined != 0)
      fail("{} is not finite; attention allows infinities only in its mask, and NaN only in q",
           "qkv"[which]);
  }
}

Attributes attributes_of_file(const std::string& tensor, const TensorType& file) {
  const Shape shape = attention_shape(file.shape);
  if (tensor == "k") return {{"kv_heads", shape[1]}, {"kv_len", shape[2]}};
  if (tensor == "v") return {{"kv_heads", shape[1]}, {"kv_len", shape[2]}, {"v_dim", shape[3]}};
  if (tensor != "mask") return {};
  std::string letters(kMaskLetters);
  for (std::size_t i = 0; i < letters.size(); ++i) letters[i] = shape[i] == 1 ? '1' : letters[i];
  return {{"mask_type", is_code(file.dtype) ? "bool" : "additive"}, {"mask_shape", letters}};
}

std::vector<std::string> mask_shapes() {
  std::vector<std::string> all(16, "1111");
  for (std::size_t bits = 0; bits < all.size(); ++bits) {
    for (std::size_t i = 0; i < kMaskLetters.size(); ++i) {
      if ((bits >> i & 1) != 0) all[bits][i] = kMaskLetters[i];
    }
  }
  return all;
}

template <int Dimension>
int64_t size_along(const Problem& problem) {
  return attention_shape(problem.shape)[Dimension];
}

std::vector<AttributeInfo> attributes() {
  const auto usual_scale = [](const Problem& p) { return 1 / std::sqrt(size_along<3>(p)); };
  return {
      {"kv_len", "L", "the number of keys, S", {}, size_along<2>},
      {"kv_heads", "H", "heads of k and v; it must divide H", {}, size_along<1>},
      {"v_dim", "D", "the head size of v and y", {}, size_along<3>},
      {"scale", "1/sqrt(D)", "multiplies each product of q and k", {}, usual_scale},
      {"causal",
       "none",
       "query i sees the keys up to i, or with bottom_right up to i + S - L",
       {"none", "top_left", "bottom_right"}},
      {"mask_type",
       "none",
       "false forbids a key; an additive mask is added to the scores",
       {"none", "bool", "additive"}},
      {"mask_shape", "11LS", "the mask's dimensions; it is broadcast along each 1", mask_shapes()}};
}

void resize(Problem& problem, const Sizes& sizes) {
  const auto or_else = [&](int which, int64_t otherwise) {
    return sizes[which] == 0 ? otherwise : sizes[which];
  };
  const auto kv_heads = problem.attribute_or<int64_t>("kv_heads", 1);
  problem.shape = {or_else(4, 1), round_up(or_else(3, 1), kv_heads), or_else(0, 1), or_else(2, 64)};
  if (sizes[1] != 0) problem.attributes["kv_len"] = sizes[1];
}

// The infinite fills are for the mask. With "apart", all the scores of a row are far to one side.
std::map<std::string, std::string> fills_instead(const char* of_apart) {
  return {{"masked", "normal"}, {"tail", "normal"}, {"apart", of_apart}};
}

std::vector<HardFill> hard_fills() {
  constexpr const char* kMasked = "forbidden keys fail: a row or a tile may have no key allowed";
  return {
      {"uniform"},
      {"wide",
       "widely spread scores fail: is the running maximum subtracted, and the sum rescaled?"},
      {"small"},
      {"offset", "huge scores overflow: is the maximum subtracted before it is scaled?"},
      {"apart", "very negative scores fail: the maximum may start at 0, or padding may get weight"},
      {"masked", kMasked},
      {"tail", kMasked},
      {"zeros"}};
}

const Registration<Operator> registration({
    .name = kAttentionOperator,
    .summary = "softmax(scale * q k' + mask) v",
    .tensors = {{.name = "q", .help = "LxD or BxHxLxD", .fills_instead = fills_instead("apart")},
                {.name = "k",
                 .help = "B x kv_heads x kv_len x D",
                 .fills_instead = fills_instead("positive")},
                {.name = "v",
                 .help = "B x kv_heads x kv_len x v_dim",
                 .fills_instead = fills_instead("normal")},
                {"mask", Role::optional_input, "as --mask-type and --mask-shape say", false,
                 "bool* or T*"},
                {"y", Role::output, "B x H x L x v_dim"}},
    .attributes = attributes(),
    .dtypes = {Dtype::f32, Dtype::f16, Dtype::bf16},
    .sizes = {numel_size(),
              {"batch", "B", size_along<0>},
              {"heads", "H", size_along<1>},
              {"q_len", "L", size_along<2>},
              {"head_dim", "D", size_along<3>},
              {"kv_len", "S", [](const Problem& p) { return as_attention(p).keys; }}},
    .extents = Extents{{"q_len", "kv_len", "head_dim", "heads", "batch"},
                       [](const Problem& p) {
                         const Shape q = attention_shape(p.shape);
                         return Sizes{q[2], as_attention(p).keys, q[3], q[1], q[0]};
                       },
                       resize,
                       {1, 720720, 1, 64},
                       {{32, 32, 128, 1024, 513}, {32, 32, 64, 1024, 1025}}},
    .in_torch = in_torch,
    .hard_fills = hard_fills(),
    .attributes_of_file = attributes_of_file,
    .tensor_types = tensor_types,
    .omitted =
        [](const Problem& p) {
          return p.chooses("mask_type", "none") ? std::set<std::string>{"mask"}
                                                : std::set<std::string>{};
        },
    .flops = [](const Problem& p) { return as_attention(p).flops(); },
    .multiplies_matrices = true,
    .derive = refuse_undefined_values,
    .reference = reference,
});

}  // namespace
}  // namespace opbench::attention
