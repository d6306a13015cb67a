// Attention in PyTorch, by whichever of its ways is fastest for the case.

#include "kernels/attention_operator.hpp"
#include "reference/attention.hpp"

namespace opbench::attention {
namespace {

// Its fused kernels want four dimensions, and take a causal rule or a mask but not both.
constexpr const char* kSource =
    R"(Q, K, V = (t if t.dim() == 4 else t[None, None] for t in (q, k, v))
L, group = Q.shape[2], Q.shape[1] // max(kv_heads, 1)
offset = kv_len - L if causal == "bottom_right" else 0
limited = causal != "none" and offset < kv_len - 1
def with_rule():
  if not limited: return mask
  rule = constant(lambda: torch.ones(L, kv_len, dtype=torch.bool, device=q.device).tril(offset))
  if mask is None: return rule
  return mask & rule if mask.dtype == torch.bool else mask.masked_fill(~rule, -torch.inf)
def fused(repeat=False):
  by_flag = limited and mask is None and offset == 0
  given = None if by_flag else with_rule()
  keys, values = (t.repeat_interleave(group, 1) if repeat else t for t in (K, V))
  return torch.nn.functional.scaled_dot_product_attention(Q, keys, values, given, is_causal=by_flag, scale=scale, enable_gqa=group > 1 and not repeat)
def from_the_end():
  rule = __import__("torch.nn.attention.bias").nn.attention.bias.causal_lower_right(L, kv_len)
  return torch.nn.functional.scaled_dot_product_attention(Q, K, V, rule, scale=scale, enable_gqa=group > 1)
def by(backend, way):
  def call():
    with torch.nn.attention.sdpa_kernel(getattr(torch.nn.attention.SDPBackend, backend)): return way()
  return call
def unfused():
  packed = (Q * scale).reshape(len(Q), kv_heads, group * L, Q.shape[3])
  z, given = (packed @ K.transpose(2, 3)).view(*Q.shape[:3], kv_len), with_rule()
  if given is None: p = z.softmax(-1)
  else:
    z = z.masked_fill_(~given, -torch.inf) if given.dtype == torch.bool else z.add_(given)
    p = z.softmax(-1)
    if mask is not None or offset < 0: p.masked_fill_(z.amax(-1, keepdim=True) == -torch.inf, 0)
  return p.view(len(Q), kv_heads, group * L, kv_len) @ V
ways = [fused] + [by(name, fused) for name in ("CUDNN_ATTENTION", "FLASH_ATTENTION", "EFFICIENT_ATTENTION")]
if group > 1: ways.append(by("EFFICIENT_ATTENTION", lambda: fused(True)))
if limited and mask is None and offset > 0: ways.append(from_the_end)
if q.dtype == torch.float32 or max(Q.shape[3], v_dim) > 256: ways.append(unfused)  # in 16 bits it rounds the scores
y = fastest(ways).reshape(*q.shape[:-1], v_dim)
)";

}  // namespace

std::string in_torch(const Problem& /*problem*/) { return kSource; }

}  // namespace opbench::attention
