#pragma once

// What host code asks of CNRT.

#include <cnrt.h>

#include <stdexcept>
#include <string>

namespace opbench::mlu::OPBENCH_MLU {

inline constexpr const char* kBackend = OPBENCH_MLU_BACKEND;

inline void check(cnrtRet_t status, const std::string& doing) {
  if (status != cnrtSuccess) throw std::runtime_error(doing + ": " + cnrtGetErrorStr(status));
}

// Of the current device.
inline int attribute(cnrtDeviceAttr_t which) {
  int device = 0;
  int value = 0;
  check(cnrtGetDevice(&device), "finding the current MLU");
  check(cnrtDeviceGetAttribute(&value, which, device), "reading an MLU's attribute");
  return value;
}

inline int core_count() {
  return attribute(cnrtAttrClusterCount) * attribute(cnrtAttrMcorePerCluster);
}

}  // namespace opbench::mlu::OPBENCH_MLU
