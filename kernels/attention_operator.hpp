#pragma once

// How a case of attention becomes a problem.

#include "kernels/attention.hpp"
#include "kernels/binding.hpp"

namespace opbench {

inline constexpr const char* kAttentionOperator = "attention";

// Batch, heads, queries and head size.
inline Shape attention_shape(const Shape& shape) {
  Shape full(4 - std::min<std::size_t>(shape.size(), 4), 1);
  full.insert(full.end(), shape.begin(), shape.end());
  return full;
}

// With a 1 for each dimension along which it is broadcast.
inline Shape attention_mask_shape(const Problem& problem) {
  Shape shape = attention_shape(problem.shape);
  shape[3] = problem.attribute<std::int64_t>("kv_len");
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (problem.attribute<std::string>("mask_shape")[i] == '1') shape[i] = 1;
  }
  return shape;
}

inline AttentionProblem as_attention(const Problem& problem) {
  const Shape q = attention_shape(problem.shape);
  const auto kv_heads = problem.attribute<std::int64_t>("kv_heads");
  AttentionProblem attention{.dtype = problem.dtype,
                             .batch = q[0],
                             .kv_heads = kv_heads,
                             .group = kv_heads == 0 ? 1 : q[1] / kv_heads,
                             .queries = q[2],
                             .keys = problem.attribute<std::int64_t>("kv_len"),
                             .head_dim = q[3],
                             .v_dim = problem.attribute<std::int64_t>("v_dim"),
                             .scale = problem.attribute<double>("scale")};
  if (problem.chooses("causal", "top_left")) attention.causal = Causal::top_left;
  if (problem.chooses("causal", "bottom_right")) attention.causal = Causal::bottom_right;
  if (problem.absent.contains("mask")) return attention;
  attention.mask = problem.chooses("mask_type", "bool") ? MaskType::boolean : MaskType::additive;
  const Shape mask = attention_mask_shape(problem);
  const auto stride = [&](std::size_t i) {
    return mask[i] == 1 ? 0 : element_count(std::span(mask).subspan(i + 1));
  };
  attention.mask_strides = {stride(0), stride(1), stride(2), stride(3)};
  return attention;
}

inline Binding<AttentionTensors> attention_binding(const Problem& problem) {
  return {problem, {"q", "k", "v", "mask", "y"}, {{"q"}, {"k"}, {"v"}, {"mask"}, {"y"}}};
}

}  // namespace opbench
