#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "app/spec/case.hpp"

namespace opbench {

// Every file that save_tensors may write.
std::vector<std::filesystem::path> saved_files(const Case& test);

// Writes NAME.npy for each tensor, and NAME.ref.npy, in f64, for each output.
void save_tensors(const Case& test, std::span<const HostTensor> tensors);

}  // namespace opbench
