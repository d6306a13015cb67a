#pragma once

#include "kernels/cuda/device_limits.hpp"

namespace opbench::test {

inline constexpr cuda::DeviceLimits kH100{
    132,
    228 << 10,
    226 << 10,
    16,
    50 << 20,
    true,
    {0, 0, 66, 39, 30, 22, 17, 15, 15, 9, 7, 7, 7, 7, 7, 7, 7},
    true};
inline constexpr cuda::DeviceLimits kA100{108, 164 << 10, 162 << 10, 1, 40 << 20, false};
inline constexpr cuda::DeviceLimits kSmallAmpere{16, 100 << 10, 98 << 10, 1, 2 << 20, false};
inline constexpr std::array kDevices{kH100, kA100, kSmallAmpere};

}  // namespace opbench::test
