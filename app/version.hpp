#pragma once

namespace opbench {

inline constexpr const char* kVersion = "0.1.0";

}  // namespace opbench
