// The tensors and attributes of batch norm, group norm and their backward operators.

#include "reference/channel_norm.hpp"

#include "kernels/channel_operators.hpp"
#include "reference/gradient.hpp"
#include "reference/norm_fills.hpp"
#include "reference/usage_error.hpp"

namespace opbench {
namespace {

const std::vector<std::string>& names_of(const Problem& problem) {
  return channel_operators().at(problem.op);
}

void validate(const Problem& problem) {
  if (problem.shape.size() < 2 || problem.shape.size() > 5)
    fail("{} takes 2 to 5 dimensions: a batch, channels, and up to three more", problem.op);
  if (problem.attribute_or("out_scale", 1.0) == 0) fail("out_scale must not be 0");
  const ChannelLayout layout = channel_layout(problem);
  if (layout.channels == 0) fail("{} is undefined without channels", problem.op);
  if (!problem.attributes.contains("num_groups")) return;
  const auto groups = problem.attribute<std::int64_t>("num_groups");
  if (groups < 1) fail("{} needs --num-groups, a divisor of the number of channels", problem.op);
  if (layout.channels % groups != 0)
    fail("{} groups do not divide {} channels", groups, layout.channels);
  if (layout.spatial == 0) fail("{} is undefined on groups of no elements", problem.op);
}

std::vector<TensorType> tensor_types(const Problem& problem) {
  validate(problem);
  const ChannelProblem channel = as_channel_problem(problem);
  const ChannelLayout& layout = channel.layout;
  std::vector<TensorType> types;
  for (const std::string& name : names_of(problem)) {
    TensorType& type = types.emplace_back(TensorType{{layout.channels}, Dtype::f32});
    if (name.size() <= 2) type = {problem.shape, problem.dtype};
    if (name == "gamma" || name == "beta") type.dtype = channel.parameter_dtype;
    if (name.find("running") != std::string::npos) type.dtype = channel.running_dtype;
    if (!layout.across_batch && (name == "mean" || name == "rstd"))
      type.shape = {layout.batch, layout.groups()};
  }
  return types;
}

std::set<std::string> omitted(const Problem& problem) {
  const bool backward = problem.op.ends_with("backward");
  auto names = backward ? masked_gradients(problem, names_of(problem)) : std::set<std::string>();
  if (!problem.attribute_or("training", true)) {
    names.insert({"save_mean", "save_rstd", "new_running_mean", "new_running_var"});
  } else if (backward) {
    names.insert({"running_mean", "running_var"});
  }
  return names;
}

ValueRange code_range(const Problem& problem) {
  const NumberFormat& format = format_of(problem.dtype);
  return {std::max(format.lowest, -32768.0), std::min(format.largest, 32767.0)};
}

TensorInfo tensor_info(const std::string& op, const std::string& name) {
  const bool backward = op.ends_with("backward");
  const bool quantised = op.starts_with("quantized");
  TensorInfo info{name, Role::input, "one for each channel", true, "float*"};
  if (name.size() <= 2) {
    info = {name, name == "y" || name == "dx" ? Role::output : Role::input, "the case's shape",
            name == "dy"};
    if (name == "x" && quantised) info.range = code_range;
  } else if (name == "gamma" || name == "beta") {
    if (!backward && !quantised) info.role = Role::optional_input;
    if (op.starts_with("group")) info.c_type = "T*";
  } else if (name.starts_with("new_") || name.starts_with('d')) {
    info.role = Role::output;
    if (name.starts_with("new_")) info.overwrites = name.substr(4);
  } else if (name.ends_with("var")) {
    info.range = [](const Problem&) { return ValueRange{0.5, 2}; };
  } else if (name != "running_mean" && !quantised) {
    info.role = backward ? Role::derived_input : Role::output;
    if (op.starts_with("group")) info.help = "one for each sample and group";
  }
  return info;
}

// For `check`, [outer, dim, inner] stands for the batch, the spatial size and the channels.
Extents channel_extents() {
  return {{"batch", "spatial", "channels"},
          [](const Problem& problem) {
            const ChannelLayout layout = channel_layout(problem);
            return Sizes{layout.batch, layout.spatial, layout.channels};
          },
          [](Problem& problem, const Sizes& sizes) {
            const AxisView view = view_of(sizes);
            problem.shape = {
                view.outer,
                round_up(view.inner, problem.attribute_or<std::int64_t>("num_groups", 1)),
                view.dim};
            if (problem.chooses("layout", "channels_last"))
              std::swap(problem.shape[1], problem.shape[2]);
          }};
}

std::vector<SizeInfo> channel_sizes() {
  const auto of = [](std::int64_t ChannelLayout::* size) {
    return [size](const Problem& p) { return channel_layout(p).*size; };
  };
  return {numel_size(),
          {"batch", "the first dimension", of(&ChannelLayout::batch)},
          {"channels", "the second dimension, or the last", of(&ChannelLayout::channels)},
          {"spatial", "the product of the others", of(&ChannelLayout::spatial)}};
}

// Neighbouring channels, which the fills tell apart.
AxisView fill_slices(const Problem& problem) {
  const ChannelLayout layout = channel_layout(problem);
  if (layout.channels_last) return {layout.batch, layout.spatial, layout.channels};
  return {layout.batch * layout.channels, layout.spatial, 1};
}

Operator describe(const std::string& name, const char* summary,
                  const std::vector<AttributeInfo>& own) {
  const bool backward = name.ends_with("backward");
  Operator op{.name = name,
              .summary = summary,
              .attributes = {{"layout",
                              std::string("channels_first"),
                              "whether the channels are the second dimension or the last",
                              {"channels_first", "channels_last"}},
                             eps_attribute(1e-5)},
              .dtypes = {Dtype::f32, Dtype::f16, Dtype::bf16},
              .sizes = channel_sizes(),
              .extents = channel_extents(),
              .in_torch = channel_norm_in_torch,
              .hard_fills = norm_fills(),
              .slices = fill_slices,
              .tensor_types = tensor_types,
              .omitted = omitted,
              .flops =
                  [=](const Problem& p) {
                    return (backward ? 8 : 6) * static_cast<double>(element_count(p.shape));
                  },
              .derive = backward ? derive_saved_statistics : nullptr,
              .reference = backward ? channel_gradient_reference : channel_norm_reference};
  for (const std::string& tensor : channel_operators().at(name))
    op.tensors.push_back(tensor_info(name, tensor));
  op.attributes.insert(op.attributes.end(), own.begin(), own.end());
  if (backward) op.attributes.push_back(output_mask(channel_operators().at(name)));
  if (name.starts_with("quantized")) {
    op.dtypes = {Dtype::i8, Dtype::u8, Dtype::i32};
    op.hard_fills = {{"normal"}};  // x is drawn evenly from its range, whatever the fill
  }
  return op;
}

const bool described = [] {
  constexpr const char* kParameters = "the dtype of gamma and beta";
  const AttributeInfo training{"training", true,
                               "if false, the running statistics are used and not updated"};
  const AttributeInfo in_f32{"param_dtype", std::string("f32"), kParameters, {"f32", "same"}};
  const AttributeInfo running{
      "running_dtype", std::string("f32"), "the dtype of the running statistics", {"f32", "same"}};
  const std::vector<AttributeInfo> groups{
      {"num_groups", std::int64_t{0}, "required, and must divide the channels"},
      {"param_dtype", std::string("same"), kParameters, {"same", "f32"}}};
  registered<Operator>().insert(
      registered<Operator>().end(),
      {describe("batch_norm", "each channel normalised over the batch",
                {training,
                 {"momentum", 0.1, "the weight of this batch in the running statistics"},
                 in_f32,
                 running}),
       describe("batch_norm_backward", "the gradients of batch_norm", {training, in_f32, running}),
       describe("group_norm", "each sample's groups of channels normalised", groups),
       describe("group_norm_backward", "the gradients of group_norm", groups),
       describe("quantized_batch_norm", "batch_norm in inference, from and to integers",
                {{"in_scale", 1.0 / 64, "x stands for (x - in_zero) * in_scale"},
                 {"in_zero", std::int64_t{0}, "see in_scale"},
                 {"out_scale", 1.0 / 32, "y is the result / out_scale + out_zero"},
                 {"out_zero", std::int64_t{0}, "see out_scale"}})});
  return true;
}();

}  // namespace
}  // namespace opbench
