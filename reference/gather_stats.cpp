#include "kernels/channel_operators.hpp"
#include "reference/running.hpp"
#include "reference/usage_error.hpp"

namespace opbench {
namespace {

const std::vector<std::string> kNames{"m",
                                      "r",
                                      "k",
                                      "running_mean",
                                      "running_var",
                                      "mean",
                                      "rstd",
                                      "new_running_mean",
                                      "new_running_var"};

double total_count(const HostTensor& counts) {
  double total = 0;
  for (std::int64_t shard = 0; shard < counts.type.elements(); ++shard) {
    if (counts.at(shard) < 0) fail("k holds {}, and a count cannot be negative", counts.at(shard));
    total += counts.at(shard);
  }
  if (total == 0) fail("the counts in k sum to 0, so there are no statistics");
  return total;
}

void reference(const Problem& problem, std::span<const HostTensor> tensors,
               const ReferenceSink& sink) {
  const NamedTensors named(kNames, tensors, sink);
  const double count = total_count(named["k"]);
  const auto eps = problem.attribute<double>("eps");
  for_each_batch(AxisView{1, problem.shape[0], problem.shape[1]}, [&](const SliceBatch& channels) {
    const auto weighted_average = [&](const EstimateOf& term) {
      return average_of(channels, [&](const Segment& g) -> Estimate {
        const Values weight =
            g.read_along(named["k"]) * (static_cast<double>(channels.length()) / count);
        const Estimate part = term(g);
        return {(weight == 0).select(0, weight * part.value),
                (weight == 0).select(0, weight * part.error)};
      });
    };
    const double roundings = 2 * kStepRoundings + summation_roundings(channels.length());
    SliceEstimate mean = weighted_average([&](const Segment& g) -> Estimate {
      return {g.read(named["m"]), roundings * g.read(named["m"]).abs()};
    });
    mean.value = mean.value.isFinite().select(mean.value, NAN);
    SliceEstimate variance = weighted_average([&](const Segment& g) -> Estimate {
      const Values distance = g.read(named["m"]).colwise() - mean.value;
      const Values spread = g.read(named["r"]).square().inverse() + distance.square();
      return {spread - eps,
              roundings * (spread + eps) + (2 * distance.abs()).colwise() * mean.error};
    });
    variance = {(variance.value < 0).select(0, variance.value),
                variance.error + kRoundoff * mean.error.square()};
    const SliceMoments moments{mean, variance, reciprocal_deviation(variance, eps)};
    named.emit(channels, "mean", moments.mean);
    named.emit(channels, "rstd", moments.rstd);
    emit_running_statistics(named, channels, moments, count, problem.attribute<double>("momentum"));
  });
}

std::vector<TensorType> tensor_types(const Problem& problem) {
  if (problem.shape.size() != 2 || element_count(problem.shape) == 0)
    fail("{} takes a shape of shards x channels, with at least one of each", problem.op);
  std::vector<TensorType> types{{problem.shape}, {problem.shape}, {{problem.shape[0]}, Dtype::i32}};
  types.resize(kNames.size(), {{problem.shape[1]}});
  return types;
}

std::set<std::string> omitted(const Problem& problem) {
  std::set<std::string> names;
  for (const std::string& name : problem.absent) names.insert("new_" + name);
  return names;
}

// PyTorch has this operator only for GPUs.
constexpr const char* kInTorch = R"(if m.is_cuda:
  mean, rstd = torch.batch_norm_gather_stats_with_counts(m, m, r, running_mean, running_var, momentum, eps, k.float())
else:
  n = k.sum()
  weight = k[:, None] / n
  mean = (weight * m).sum(0)
  var = (weight * (r.pow(-2) - eps + (m - mean).square())).sum(0).clamp(min=0)
  rstd = (var + eps).rsqrt()
  if running_mean is not None: running_mean.lerp_(mean, momentum)
  if running_var is not None: running_var.lerp_(var * n / (n - 1).clamp(min=1), momentum)
)";

constexpr const char* kEach = "one for each channel";

const Registration<Operator> registration({
    .name = kGatherOperator,
    .summary = "the batch_norm statistics of several shards, merged",
    .tensors = {{"m", Role::input, "shards x channels: each shard's mean"},
                {"r", Role::input, "each shard's rstd", true, "float*", between(0.5, 2)},
                {"k", Role::input, "each shard's count", true, "int32_t*", between(1, 4096)},
                {"running_mean", Role::optional_input, kEach, true},
                {"running_var", Role::optional_input, kEach, true, "float*", between(0.5, 2)},
                {"mean", Role::output, kEach},
                {"rstd", Role::output, kEach},
                {.name = "new_running_mean",
                 .role = Role::output,
                 .help = kEach,
                 .overwrites = "running_mean"},
                {.name = "new_running_var",
                 .role = Role::output,
                 .help = kEach,
                 .overwrites = "running_var"}},
    .attributes = {eps_attribute(1e-5),
                   {"momentum", 0.1, "the weight of this batch in the running statistics"}},
    .dtypes = {Dtype::f32},
    .sizes = {numel_size(),
              {"shards", "the first dimension", [](const Problem& p) { return p.shape[0]; }},
              {"channels", "the second", [](const Problem& p) { return p.shape[1]; }}},
    .extents = Extents{{"", "shards", "channels"},
                       [](const Problem& p) { return Sizes{1, p.shape[0], p.shape[1]}; },
                       [](Problem& p, const Sizes& sizes) {
                         p.shape = {view_of(sizes).dim, view_of(sizes).inner};
                       }},
    .in_torch = [](const Problem&) { return kInTorch; },
    .tensor_types = tensor_types,
    .omitted = omitted,
    .flops = [](const Problem& p) { return 9 * static_cast<double>(element_count(p.shape)); },
    .derive = [](const Problem&, std::span<const HostTensor> tensors,
                 const ReferenceSink&) { total_count(tensors[2]); },
    .reference = reference,
});

}  // namespace
}  // namespace opbench
