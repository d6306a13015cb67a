#pragma once

#include <string_view>

namespace opbench::test {

// Gives the bytes to the reader "shape", "spec", "result" or "npy", and uses what it returns as the
// commands do. False if it refused them with a UsageError; any other failure is a fault.
bool read_as(std::string_view reader, std::string_view bytes);

}  // namespace opbench::test
