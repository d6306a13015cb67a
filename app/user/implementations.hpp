#pragma once

#include <memory>
#include <string>

#include "app/backends/backend.hpp"
#include "app/spec/case.hpp"
#include "kernels/implementation.hpp"

namespace opbench {

// From whatever may follow --kernel or --baseline. A fault in a user's file is a UsageError.
std::unique_ptr<Implementation> implement_for(const Case& test, const std::string& name,
                                              bool is_baseline, const DeviceInfo& device);

// A source file or a shared library, called by the statement `call`.
std::unique_ptr<Implementation> compiled_kernel(const Case& test, const KernelName& file,
                                                const std::string& call, const DeviceInfo& device);

// PyTorch's own operator, or a user's Python file.
std::unique_ptr<Implementation> python_kernel(const Case& test, const std::string& name,
                                              const DeviceInfo& device);

}  // namespace opbench
