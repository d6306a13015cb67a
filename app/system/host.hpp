#pragma once

#include <cstddef>
#include <string>

namespace opbench {

// What can be allocated without swapping or breaking a container's limit.
std::size_t available_host_bytes();

std::string processor_name();

// Whether more threads want to run, right now, than there are cores.
bool cores_are_oversubscribed();

// All the last-level caches together.
std::size_t processor_cache_bytes();

// "80.6 MB"
std::string bytes_text(double bytes);

}  // namespace opbench
