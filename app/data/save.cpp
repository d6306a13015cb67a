#include "app/data/save.hpp"

#include <algorithm>
#include <cstring>
#include <map>

#include "app/data/npy.hpp"
#include "app/system/files.hpp"
#include "reference/number_format.hpp"

namespace opbench {
namespace {

std::filesystem::path file_for(const Case& test, const TensorInfo& tensor, bool reference) {
  return std::filesystem::path(test.save_folder) /
         (tensor.name + (reference ? ".ref.npy" : ".npy"));
}

// A .npy file whose elements may be written in any order.
template <class T>
class NpyOutput {
 public:
  NpyOutput(const std::filesystem::path& path, const TensorType& type, const char* kind = "f")
      : preamble_(npy_preamble(kind + std::to_string(sizeof(T)), type.shape)),
        file_(path, preamble_.size() + type.elements() * sizeof(T)) {
    std::memcpy(file_.data(), preamble_.data(), preamble_.size());
  }

  [[nodiscard]] T* elements() const {
    return reinterpret_cast<T*>(file_.data() + preamble_.size());
  }
  void commit() { file_.commit(); }

 private:
  std::string preamble_;
  MappedOutput file_;
};

template <class Stored, class Held>
void save_bits(const std::filesystem::path& path, const HostTensor& tensor) {
  NpyOutput<Stored> file(path, tensor.type);
  const auto* held = reinterpret_cast<const Held*>(tensor.data());
  // bf16 is the top half of an f32.
  std::transform(held, held + tensor.type.elements(), file.elements(),
                 [](Stored bits) { return bits << (8 * (sizeof(Stored) - sizeof(Held))); });
  file.commit();
}

template <class Stored>
void save_codes(const std::filesystem::path& path, const HostTensor& tensor, const char* kind) {
  NpyOutput<Stored> file(path, tensor.type, kind);
  for (std::int64_t i = 0; i < tensor.type.elements(); ++i)
    file.elements()[i] = static_cast<Stored>(tensor.at(i));
  file.commit();
}

// Types that NumPy lacks are widened.
void save_tensor(const std::filesystem::path& path, const HostTensor& tensor) {
  switch (tensor.type.dtype) {
    case Dtype::f32:
      return save_bits<std::uint32_t, std::uint32_t>(path, tensor);
    case Dtype::f16:
      return save_bits<std::uint16_t, std::uint16_t>(path, tensor);
    case Dtype::bf16:
      return save_bits<std::uint32_t, std::uint16_t>(path, tensor);
    case Dtype::i32:
      return save_codes<std::int32_t>(path, tensor, "i");
    case Dtype::i8:
    case Dtype::i4:
      return save_codes<std::int8_t>(path, tensor, "i");
    case Dtype::u8:
      return save_codes<std::uint8_t>(path, tensor, "u");
    case Dtype::boolean:
      return save_codes<std::uint8_t>(path, tensor, "b");
    case Dtype::e4m3fn:
    case Dtype::e5m2:
      return save_codes<float>(path, tensor, "f");
  }
}

}  // namespace

std::vector<std::filesystem::path> saved_files(const Case& test) {
  std::vector<std::filesystem::path> files;
  if (test.save_folder.empty()) return files;
  for (const TensorInfo& tensor : test.op->tensors) {
    files.push_back(file_for(test, tensor, false));
    if (tensor.role == Role::output) files.push_back(file_for(test, tensor, true));
  }
  return files;
}

void save_tensors(const Case& test, std::span<const HostTensor> tensors) {
  std::filesystem::create_directories(test.save_folder);
  std::map<std::size_t, NpyOutput<double>> references;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const TensorInfo& info = test.op->tensors[i];
    if (tensors[i].data() == nullptr) continue;
    save_tensor(file_for(test, info, false), tensors[i]);
    if (info.role == Role::output) {
      references.try_emplace(i, file_for(test, info, true), tensors[i].type);
    }
  }
  test.op->reference(test.problem, tensors, [&](const ReferenceBlock& block) {
    double* elements = references.at(block.tensor).elements();
    const NumberFormat& format = format_of(tensors[block.tensor].type.dtype);
    for (std::size_t i = 0; i < block.offsets.size(); ++i) {
      const double value = block.values[i];
      elements[block.offsets[i]] = is_code(format.dtype) ? format.quantise(value) : value;
    }
  });
  for (auto& [tensor, file] : references) file.commit();
}

}  // namespace opbench
