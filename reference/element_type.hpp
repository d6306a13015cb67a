#pragma once

#include <Eigen/Core>

#include "kernels/element_type.hpp"

namespace opbench {

// Calls visit with a value of the host type that stores `dtype`.
template <class Visit>
void with_element_type(Dtype dtype, Visit visit) {
  with_element_type_of<Eigen::half, Eigen::bfloat16>(dtype, visit);
}

}  // namespace opbench
