#include "app/data/tensors.hpp"

#include "app/data/fill.hpp"
#include "app/data/npy.hpp"
#include "reference/number_format.hpp"

namespace opbench {

std::vector<HostTensor> make_tensors(const Case& test) {
  const std::vector<TensorType> types = test.op->tensor_types(test.problem);
  std::vector<HostTensor> tensors(types.size());
  for (std::size_t i = 0; i < types.size(); ++i) {
    const TensorInfo& info = test.op->tensors[i];
    if (test.leaves_out(info)) continue;
    tensors[i] = HostTensor(types[i]);
    if (test.input_files.contains(info.name)) {
      read_npy(test.input_files.at(info.name), tensors[i]);
    } else if (info.range) {
      const ValueRange range = info.range(test.problem);
      fill_between(tensors[i], range.low, range.high, test.seed, i);
    } else if (info.role != Role::output) {
      const bool has_slices =
          !info.is_parameter && test.op->slices && types[i].shape == test.problem.shape;
      const std::string fill =
          info.fills_instead.contains(test.fill) ? info.fills_instead.at(test.fill) : test.fill;
      fill_tensor(tensors[i], info.is_parameter ? Case().fill : fill, test.seed, i,
                  has_slices ? std::optional(test.op->slices(test.problem)) : std::nullopt);
    }
  }
  if (test.op->derive)
    test.op->derive(test.problem, tensors, [&](const ReferenceBlock& block) {
      if (test.input_files.contains(test.op->tensors[block.tensor].name)) return;
      const HostTensor& tensor = tensors[block.tensor];
      for (std::size_t i = 0; i < block.offsets.size(); ++i)
        round_into(tensor.type.dtype, {block.values + i, 1},
                   tensor.data() + bytes_of(tensor.type.dtype, block.offsets[i]));
    });
  return tensors;
}

}  // namespace opbench
