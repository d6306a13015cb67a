#include <array>
#include <future>

#include "app/backends/backend.hpp"
#include "app/backends/cuda/memory_kernels.hpp"
#include "app/backends/cuda/monitor.hpp"
#include "app/backends/cuda/timers.hpp"
#include "kernels/cuda/check.hpp"
#include "kernels/registry.hpp"
#include "reference/usage_error.hpp"

namespace opbench::cuda {
namespace {

constexpr int kOldestComputeCapability = 8;

int count_devices() {
  int driver = 0;
  check(cudaDriverGetVersion(&driver), "asking for the driver's version");
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (driver == 0 || status == cudaErrorStubLibrary) {
    throw NoDevice("no CUDA device: no NVIDIA driver is installed");
  }
  if (status == cudaErrorNoDevice) throw NoDevice("no CUDA device is visible");
  check(status, "CUDA does not start (--backend cpu runs without it)");
  return count;
}

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(int index) : index_(index), siblings_(count_devices()) {
    if (index >= siblings_) {
      fail<NoDevice>("there is no cuda:{}; the last is cuda:{}", index, siblings_ - 1);
    }
    check(cudaGetDeviceProperties(&properties_, index), "describing the GPU");
    if (properties_.major < kOldestComputeCapability) {
      fail<NoDevice>("{} has compute capability {}.{}; opbench needs {}.0", model(),
                     properties_.major, properties_.minor, kOldestComputeCapability);
    }
    std::array<char, 32> bus{};
    check(cudaDeviceGetPCIBusId(bus.data(), bus.size(), index), "locating the GPU");
    monitor_ = std::async(std::launch::async, [bus] { return Monitor(bus.data()); });
    check(cudaSetDevice(index), "opening the GPU");
    // A blocking stream: a kernel that uses the default stream then stays in order with it.
    check(cudaStreamCreate(&stream_), "creating a stream");
    usual_persisting_bytes_ = persisting_bytes();
  }
  CudaBackend(const CudaBackend&) = delete;
  CudaBackend& operator=(const CudaBackend&) = delete;
  ~CudaBackend() override { cudaStreamDestroy(stream_); }

  [[nodiscard]] DeviceInfo device() const override {
    return {.backend = {"cuda", std::to_string(index_)},
            .model = model(),
            .driver = monitor_.get().driver_version(),
            .libraries = {{"cuda", fmt::format("{}.{}", CUDART_VERSION / 1000,
                                               CUDART_VERSION % 1000 / 10)}},
            .default_baseline = "cudnn,cublas",
            .siblings = siblings_,
            // The "a" targets have the instructions that are particular to one GPU.
            .architecture = fmt::format("{}{}{}", properties_.major, properties_.minor,
                                        properties_.major >= 9 ? "a" : "")};
  }

  [[nodiscard]] MemoryTraits memory_traits() const override {
    return {.cache_bytes = static_cast<std::size_t>(properties_.l2CacheSize),
            .largest_floor_copy = std::min(std::size_t{1} << 30, properties_.totalGlobalMem / 32)};
  }

  [[nodiscard]] std::size_t free_bytes() const override {
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "asking for free GPU memory");
    return free;
  }

  // The tensor cores' dense 16-bit rate at the highest clock. f32 takes three such products.
  [[nodiscard]] double matrix_flops_per_us(Dtype dtype) const override {
    const std::map<int, int> per_clock{{80, 2048}, {86, 1024},  {87, 2048}, {89, 1024},
                                       {90, 4096}, {100, 8192}, {120, 1024}};
    int kilohertz = 0;
    check(cudaDeviceGetAttribute(&kilohertz, cudaDevAttrClockRate, index_), "reading the clock");
    const int capability = 10 * properties_.major + properties_.minor;
    return kilohertz / 1e3 * properties_.multiProcessorCount *
           std::prev(per_clock.upper_bound(capability))->second / (dtype == Dtype::f32 ? 3 : 1);
  }

  [[nodiscard]] std::string disturbance() const override {
    const std::string cause = monitor_.get().throttling();
    return cause.empty() ? cause : "the clocks were throttled by " + cause;
  }

  Memory allocate(std::size_t bytes) override {
    void* memory = nullptr;
    check(cudaMalloc(&memory, bytes), "allocating GPU memory");
    return {static_cast<std::byte*>(memory), cudaFree};
  }

  [[nodiscard]] void* stream() const override { return stream_; }

  void synchronize() override {
    const cudaError_t launched = cudaGetLastError();
    check(cudaDeviceSynchronize(), "a kernel failed");
    check(launched, "a launch failed");
  }

  void fill(const Blocks& blocks, std::uint16_t pattern) override {
    queue_fill(blocks, pattern, stream_);
  }

  void copy(std::byte* to, const std::byte* from, std::size_t bytes) override {
    queue_copy(to, from, bytes, stream_);
  }

  void transfer(std::byte* to, const std::byte* from, std::size_t bytes) override {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_), "copying with the host");
    check(cudaStreamSynchronize(stream_), "copying with the host");
  }

  std::vector<std::uint64_t> fingerprints(const Blocks& blocks) override {
    std::vector<std::uint64_t> sums(blocks.count);
    const std::size_t bytes = sums.size() * sizeof(sums[0]);
    if (bytes > sums_bytes_) {
      sums_ = allocate(bytes);
      sums_bytes_ = bytes;
    }
    check(cudaMemsetAsync(sums_.get(), 0, bytes, stream_), "checking memory");
    queue_fingerprints(blocks, reinterpret_cast<std::uint64_t*>(sums_.get()), stream_);
    transfer(reinterpret_cast<std::byte*>(sums.data()), sums_.get(), bytes);
    return sums;
  }

  std::string release_pinned_cache() override {
    cudaStreamAttrValue window{};
    check(cudaStreamGetAttribute(stream_, cudaStreamAttributeAccessPolicyWindow, &window),
          "inspecting the stream");
    if (window.accessPolicyWindow.num_bytes == 0 && persisting_bytes() <= usual_persisting_bytes_)
      return {};
    window = {};
    check(cudaStreamSetAttribute(stream_, cudaStreamAttributeAccessPolicyWindow, &window),
          "resetting the stream");
    check(cudaCtxResetPersistingL2Cache(), "releasing the L2 cache");
    check(cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, usual_persisting_bytes_),
          "releasing the L2 cache");
    return "left part of the L2 cache pinned, where clearing cannot reach it";
  }

  [[nodiscard]] std::string clock_name(bool capture) const override {
    if (capture) return "graph events";
    return has_activity_records() ? "device activity" : "stream events";
  }

  Timer make_timer(const Batch& batch, bool capture) override {
    if (capture) return graph_timer(batch, stream_);
    return has_activity_records() ? activity_timer(batch) : stream_timer(batch, stream_);
  }

 private:
  [[nodiscard]] std::string model() const { return properties_.name; }

  static std::size_t persisting_bytes() {
    std::size_t bytes = 0;
    if (cudaDeviceGetLimit(&bytes, cudaLimitPersistingL2CacheSize) != cudaSuccess)
      cudaGetLastError();  // as under MIG
    return bytes;
  }

  std::size_t usual_persisting_bytes_ = 0;
  int index_;
  int siblings_;
  cudaDeviceProp properties_{};
  std::shared_future<Monitor> monitor_;  // starts beside the CUDA context; both are slow
  cudaStream_t stream_ = nullptr;
  Memory sums_;
  std::size_t sums_bytes_ = 0;
};

const Registration<BackendProvider> registration({"cuda", true, [](int device) {
                                                    return std::make_unique<CudaBackend>(device);
                                                  }});

}  // namespace
}  // namespace opbench::cuda
