#include "app/user/implementations.hpp"

namespace opbench {

std::unique_ptr<Implementation> implement_for(const Case& test, const std::string& name,
                                              bool is_baseline, const DeviceInfo& device) {
  const KernelName parsed(name);
  if (parsed.needs_python() && device.backend.kind.starts_with("mlu"))
    throw std::runtime_error("there is no PyTorch for the MLU backends");
  if (parsed.needs_python()) return python_kernel(test, name, device);
  if (parsed.needs_call()) return compiled_kernel(test, parsed, test.call_for(is_baseline), device);
  return implement(name, device.backend.kind, test.problem);
}

}  // namespace opbench
