// The channel norms in PyTorch. The backward ones are the calls that autograd makes.

#include <fmt/format.h>

#include "kernels/channel_operators.hpp"
#include "reference/channel_norm.hpp"
#include "reference/number_format.hpp"

namespace opbench {
namespace {

// PyTorch names the channels second, wherever they are in memory.
constexpr const char* kViews = R"(last = layout == "channels_last"
inward = lambda t: t.movedim(-1, 1) if last else t
outward = lambda t: t.movedim(1, -1) if last else t
)";

// Its group norms want all tensors in one dtype, and on a GPU with the channels first.
constexpr const char* kForGroups = R"(dtype = x.dtype if gamma is None else gamma.dtype
given = lambda t: inward(t).to(dtype).contiguous() if t.is_cuda or t.dim() < 4 else inward(t).to(dtype)
batch, channels = inward(x).shape[:2]
sizes = (batch, channels, x.shape[1:].numel() // channels, num_groups)
)";

constexpr const char* kGroupNorm =
    R"(y, m, r = torch.native_group_norm(given(x), gamma, beta, *sizes, eps)
y = outward(y).to(x.dtype).contiguous()
if m.dtype == torch.float32: mean, rstd = m, r
)";

constexpr const char* kGroupGradient =
    "d = torch.ops.aten.native_group_norm_backward(given(dy), given(x), mean.to(dtype), "
    "rstd.to(dtype), gamma, *sizes, mask)\n";

constexpr const char* kBatchNorm =
    "y = outward(torch.nn.functional.batch_norm(inward(x), running_mean, running_var, gamma, beta, "
    "training, momentum, eps))\n";

// The first call lets PyTorch choose between cuDNN and its own kernel.
constexpr const char* kBatchGradient =
    R"(if not training: save_mean, save_rstd = x.new_empty(0, dtype=torch.float32), x.new_empty(0, dtype=torch.float32)
given = inward(dy), inward(x), gamma, running_mean, running_var, save_mean, save_rstd, training, eps, mask
may_choose = x.is_cuda and training and gamma is not None and not (last and x.dim() == 3)
if may_choose and not torch.compiler.is_compiling(): d = torch.ops.aten.batch_norm_backward(*given, x.new_empty(0, dtype=torch.uint8))
else: d = torch.ops.aten.native_batch_norm_backward(*given)
)";

constexpr const char* kQuantised =
    R"(v = torch.nn.functional.batch_norm((inward(x).float() - in_zero) * in_scale, mean, var, gamma, beta, False, 0.0, eps)
y = outward(v / out_scale + out_zero).round().clamp({}, {}).to(x.dtype)
)";

}  // namespace

std::string channel_norm_in_torch(const Problem& problem) {
  const bool in_groups = problem.op.starts_with("group");
  const std::string start = std::string(kViews) + (in_groups ? kForGroups : "");
  if (is_code(problem.dtype))
    return start + fmt::format(kQuantised, format_of(problem.dtype).lowest,
                               format_of(problem.dtype).largest);
  if (!problem.op.ends_with("backward")) return start + (in_groups ? kGroupNorm : kBatchNorm);
  return start + "mask = [digit == '1' for digit in output_mask]\n" +
         (in_groups ? kGroupGradient : kBatchGradient) +
         "if mask[0]: dx = outward(d[0]).to(x.dtype).contiguous()\n"
         "if mask[1]: dgamma = d[1].float()\n"
         "if mask[2]: dbeta = d[2].float()\n";
}

}  // namespace opbench
