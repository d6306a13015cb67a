// The simulator's CNRT. Device memory is the host's, and is known by its allocations.

#include <cnrt.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <utility>

#include "kernels/mlu/sim/core.hpp"
#include "kernels/mlu/sim/device.hpp"

namespace opbench_sim {
namespace {

std::map<const char*, std::size_t> allocations;
std::string waiting_fault;
std::string latest_fault;
cnrtRet_t last_error = cnrtSuccess;

cnrtRet_t refuse(const std::string& why) {
  record_fault(why);
  return cnrtErrorSimulatedFault;
}

cnrtRet_t check_device(int device) { return device == 0 ? cnrtSuccess : cnrtErrorDeviceInvalid; }

}  // namespace

bool is_device_memory(const void* start, std::size_t bytes) {
  const auto* first = static_cast<const char*>(start);
  const auto after = allocations.upper_bound(first);
  if (after == allocations.begin()) return false;
  const auto [base, size] = *std::prev(after);
  return static_cast<std::size_t>(first - base) + bytes <= size;
}

void record_fault(const std::string& message) {
  if (waiting_fault.empty()) waiting_fault = latest_fault = message;
  last_error = cnrtErrorSimulatedFault;
}

std::string take_fault() {
  last_error = cnrtSuccess;
  return std::exchange(waiting_fault, {});
}

}  // namespace opbench_sim

inline namespace opbench_sim_runtime {

using namespace opbench_sim;

struct cnrtQueue {};
struct cnrtNotifier {};

cnrtRet_t cnrtGetDeviceCount(unsigned* count) {
  *count = 1;
  return cnrtSuccess;
}

cnrtRet_t cnrtSetDevice(int ordinal) { return check_device(ordinal); }

cnrtRet_t cnrtGetDevice(int* ordinal) {
  *ordinal = 0;
  return cnrtSuccess;
}

// It has no cache, clocks or bus.
cnrtRet_t cnrtDeviceGetAttribute(int* value, cnrtDeviceAttr_t attribute, int device) {
  std::map<cnrtDeviceAttr_t, int> values{{cnrtAttrClusterCount, kClusters},
                                         {cnrtAttrMcorePerCluster, kCoresInCluster},
                                         {cnrtAttrISAVersion, 592},
                                         {cnrtAttrBF16ComputingSupported, 1},
                                         {cnrtAttrNramSizePerMcore, kNramBytes},
                                         {cnrtAttrSramSizePerMcore, kSramBytes}};
  *value = values[attribute];
  return check_device(device);
}

cnrtRet_t cnrtGetDeviceProperties(cnrtDeviceProp_t* properties, int device) {
  std::size_t free = 0;
  std::size_t total = 0;
  cnrtMemGetInfo(&free, &total);
  *properties = {"simulated MLU590", static_cast<int>(total >> 20)};
  return check_device(device);
}

cnrtRet_t cnrtMemGetInfo(size_t* free, size_t* total) {
  *free = *total = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return cnrtSuccess;
}

cnrtRet_t cnrtQueueCreate(cnrtQueue_t* queue) {
  *queue = new cnrtQueue;
  return cnrtSuccess;
}

cnrtRet_t cnrtQueueSync(cnrtQueue_t /*queue*/) {
  return waiting_fault.empty() ? cnrtSuccess : cnrtErrorSimulatedFault;
}

cnrtRet_t cnrtQueueDestroy(cnrtQueue_t queue) {
  delete queue;
  return cnrtSuccess;
}

cnrtRet_t cnrtMalloc(void** pointer, size_t bytes) {
  constexpr std::size_t kAlignment = 4096;
  if (posix_memalign(pointer, kAlignment, bytes + 1) != 0) return cnrtErrorNoMem;
  poison(*pointer, bytes);
  allocations[static_cast<char*>(*pointer)] = bytes;
  return cnrtSuccess;
}

cnrtRet_t cnrtFree(void* pointer) {
  if (pointer != nullptr && allocations.erase(static_cast<char*>(pointer)) == 0)
    return refuse("cnrtFree is given what cnrtMalloc did not give");
  std::free(pointer);
  return cnrtSuccess;
}

cnrtRet_t cnrtMemcpy(void* to, void* from, size_t bytes, cnrtMemTransDir_t direction) {
  if (bytes == 0) return cnrtSuccess;
  if (is_device_memory(to, bytes) == (direction == cnrtMemcpyDevToHost) ||
      is_device_memory(from, bytes) == (direction == cnrtMemcpyHostToDev))
    return refuse("cnrtMemcpy has the wrong direction, or overflows an allocation");
  std::memmove(to, from, bytes);
  return cnrtSuccess;
}

cnrtRet_t cnrtMemcpyAsync(void* to, void* from, size_t bytes, cnrtQueue_t /*queue*/,
                          cnrtMemTransDir_t direction) {
  return cnrtMemcpy(to, from, bytes, direction);
}

cnrtRet_t cnrtMemset(void* to, int value, size_t bytes) {
  if (!is_device_memory(to, bytes)) return refuse("cnrtMemset reaches outside all allocations");
  std::memset(to, value, bytes);
  return cnrtSuccess;
}

cnrtRet_t cnrtMemsetAsync(void* to, int value, size_t bytes, cnrtQueue_t /*queue*/) {
  return cnrtMemset(to, value, bytes);
}

cnrtRet_t cnrtNotifierCreate(cnrtNotifier_t* notifier) {
  *notifier = new cnrtNotifier;
  return cnrtSuccess;
}

cnrtRet_t cnrtNotifierDestroy(cnrtNotifier_t notifier) {
  delete notifier;
  return cnrtSuccess;
}

cnrtRet_t cnrtPlaceNotifier(cnrtNotifier_t /*notifier*/, cnrtQueue_t /*queue*/) {
  return cnrtSuccess;
}
cnrtRet_t cnrtWaitNotifier(cnrtNotifier_t /*notifier*/) { return cnrtQueueSync(nullptr); }

cnrtRet_t cnrtNotifierDuration(cnrtNotifier_t /*start*/, cnrtNotifier_t /*end*/, float* time) {
  *time = 0;
  return cnrtSuccess;
}

cnrtRet_t cnrtGetLastError() { return std::exchange(last_error, cnrtSuccess); }
cnrtRet_t cnrtPeekAtLastError() { return last_error; }

const char* cnrtGetErrorStr(cnrtRet_t status) {
  if (status == cnrtErrorSimulatedFault) return latest_fault.c_str();
  if (status == cnrtErrorNoMem) return "out of memory";
  return status == cnrtSuccess ? "success" : "an invalid argument";
}

void cnrtRequire(cnrtRet_t status, const char* call) {
  if (status != cnrtSuccess)
    throw std::runtime_error(fmt::format("{}: {}", call, cnrtGetErrorStr(status)));
}

}  // namespace opbench_sim_runtime
