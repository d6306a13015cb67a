#pragma once

#include <memory>

#include "app/backends/backend.hpp"

namespace opbench {

// The host's memory, threads and clock, presented as `device`.
std::unique_ptr<Backend> make_host_backend(DeviceInfo device);

}  // namespace opbench
