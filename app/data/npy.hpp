#pragma once

// NumPy's .npy format, versions 1 to 3. Faults in a file are UsageErrors that name it.

#include <cstddef>
#include <string>
#include <string_view>

#include "reference/tensor.hpp"

namespace opbench {

struct NpyHeader {
  Shape shape;
  std::string type;  // NumPy's kind and size, such as "f4"
  bool big_endian = false;
  bool fortran_order = false;
  std::size_t data_offset = 0;

  [[nodiscard]] Dtype natural_dtype() const {
    for (const auto& [name, dtype] : {std::pair("f2", Dtype::f16), std::pair("i1", Dtype::i8),
                                      std::pair("u1", Dtype::u8), std::pair("i4", Dtype::i32)}) {
      if (type == name) return dtype;
    }
    return Dtype::f32;
  }
};

// Also checks that the file holds all the data that it promises.
NpyHeader read_npy_header(const std::string& path);

void check_npy_fits(const std::string& path, const NpyHeader& header, const TensorType& type);

// Converts to the tensor's dtype and to row-major order.
void read_npy(const std::string& path, const HostTensor& tensor);

// Everything before the data of a little-endian, row-major file.
std::string npy_preamble(std::string_view type, const Shape& shape);

}  // namespace opbench
