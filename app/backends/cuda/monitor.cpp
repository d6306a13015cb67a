#include "app/backends/cuda/monitor.hpp"

#include <array>

#include "app/system/shared_library.hpp"

// Not every toolkit ships nvml.h, so its few calls and bits used here are declared by hand.

namespace opbench::cuda {

Monitor::Monitor(const std::string& pci_bus_id) {
  try {
    const SharedLibrary nvml("libnvidia-ml.so.1");
    if (nvml.find<int()>("nvmlInit_v2")() != 0) return;
    std::array<char, 80> version{};
    nvml.find<int(char*, unsigned)>("nvmlSystemGetDriverVersion")(version.data(), version.size());
    driver_version_ = version.data();
    const auto find_device =
        nvml.find<int(const char*, void**)>("nvmlDeviceGetHandleByPciBusId_v2");
    if (find_device(pci_bus_id.c_str(), &device_) != 0) return;
    read_reasons_ = nvml.find<ReadReasons>("nvmlDeviceGetCurrentClocksEventReasons");
  } catch (const std::runtime_error&) {
    read_reasons_ = nullptr;
  }
}

std::string Monitor::throttling() const {
  constexpr unsigned long long kPower = 0x04 | 0x80;  // the software cap and the hardware brake
  constexpr unsigned long long kHeat = 0x20 | 0x40;   // software and hardware
  constexpr unsigned long long kHardwareSlowdown = 0x08;
  unsigned long long reasons = 0;
  if (read_reasons_ == nullptr || read_reasons_(device_, &reasons) != 0) return {};
  if ((reasons & kHeat) != 0) return "temperature";
  if ((reasons & kPower) != 0) return "the power limit";
  return (reasons & kHardwareSlowdown) != 0 ? "a hardware slowdown" : "";
}

}  // namespace opbench::cuda
