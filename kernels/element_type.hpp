#pragma once

#include <stdexcept>

#include "kernels/dtype.hpp"

namespace opbench {

// Calls visit with a value of the type that stores `dtype`.
template <class Half, class Bfloat16, class Visit>
void with_element_type_of(Dtype dtype, Visit visit) {
  switch (dtype) {
    case Dtype::f32:
      return visit(float{});
    case Dtype::f16:
      return visit(Half{});
    case Dtype::bf16:
      return visit(Bfloat16{});
    default:
      throw std::invalid_argument("the dtype must be f32, f16 or bf16");
  }
}

}  // namespace opbench
