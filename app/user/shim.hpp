#pragma once

// The small source file that makes a user's --call statement callable. Sizes and attributes reach
// it at run time, so one compilation serves every shape.

#include <cstdint>
#include <string>
#include <vector>

#include "app/spec/case.hpp"

namespace opbench {

// A name that a call may use.
struct ScopeEntry {
  std::string name;
  std::string type;  // in C++
  std::string help;
};

std::vector<ScopeEntry> call_scope(const Operator& op);
// Those that are not attributes too.
std::vector<SizeInfo> call_sizes(const Operator& op);

// Gives an error message, or null. `values` has the address of each name that the call uses, in
// the order of call_scope, and then each library function.
using ShimFunction = const char*(const void* const* values);
inline constexpr const char* kShimSymbol = "opbench_call";

struct ShimRequest {
  std::string include;  // the user's source file, if there is one
  std::vector<std::string> library_functions;
  std::string call;
  bool cuda = false;
  bool bang = false;
};

std::string shim_source(const Case& test, const ShimRequest& request);

}  // namespace opbench
