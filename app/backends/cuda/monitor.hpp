#pragma once

#include <string>

namespace opbench::cuda {

// What NVML, the driver's management library, knows of a GPU. Where it is missing or refuses, as
// in some containers, the answers are empty.
class Monitor {
 public:
  explicit Monitor(const std::string& pci_bus_id);

  [[nodiscard]] const std::string& driver_version() const { return driver_version_; }
  [[nodiscard]] std::string throttling() const;

 private:
  using ReadReasons = int(void* device, unsigned long long* reasons);

  std::string driver_version_;
  void* device_ = nullptr;
  ReadReasons* read_reasons_ = nullptr;
};

}  // namespace opbench::cuda
