#pragma once

// The simulator's CNRT: one device, whose queues run their work as it is given. The names are in a
// namespace, so that they can be linked beside the real ones.

#include <stddef.h>
#include <stdint.h>

// NOLINTBEGIN(modernize-*,performance-enum-size): it follows a C header
inline namespace opbench_sim_runtime {
#pragma GCC visibility push(default)

enum cnrtRet_t {
  cnrtSuccess = 0,
  cnrtErrorNotReady = 1,
  cnrtErrorNoDevice = 100004,
  cnrtErrorDeviceInvalid = 100005,
  cnrtErrorArgsInvalid = 100006,
  cnrtErrorNoMem = 100100,
  cnrtErrorSimulatedFault = 999999,  // ours; cnrtGetErrorStr describes the latest
  CNRT_RET_SUCCESS = cnrtSuccess,
};

enum cnrtFunctionType_t {
  cnrtFuncTypeBlock = 1,
  cnrtFuncTypeUnion1 = 4,
  cnrtFuncTypeUnion2 = 8,
  cnrtFuncTypeUnion4 = 16,
  cnrtFuncTypeUnion8 = 32,
  cnrtFuncTypeUnion16 = 64,
  CNRT_FUNC_TYPE_BLOCK = 1,
  CNRT_FUNC_TYPE_UNION1 = 4,
  CNRT_FUNC_TYPE_UNION2 = 8,
  CNRT_FUNC_TYPE_UNION4 = 16,
  CNRT_FUNC_TYPE_UNION8 = 32,
  CNRT_FUNC_TYPE_UNION16 = 64,
};

enum cnrtMemTransDir_t {
  cnrtMemcpyHostToDev = 0,
  cnrtMemcpyDevToDev = 1,
  cnrtMemcpyDevToHost = 2,
  CNRT_MEM_TRANS_DIR_HOST2DEV = 0,
  CNRT_MEM_TRANS_DIR_DEV2DEV = 1,
  CNRT_MEM_TRANS_DIR_DEV2HOST = 2,
};

enum cnrtDeviceAttr_t {
  cnrtAttrClusterCount,
  cnrtAttrMcorePerCluster,
  cnrtAttrISAVersion,
  cnrtAttrBF16ComputingSupported,
  cnrtAttrNramSizePerMcore,
  cnrtAttrSramSizePerMcore,
  cnrtAttrMaxL2CacheSize,
  cnrtAttrIpuClockRate,
  cnrtAttrMemClockRate,
  cnrtAttrGmemBusWidth,
};

struct cnrtDim3_t {
  unsigned x, y, z;
};

struct cnrtDeviceProp_t {
  char name[256];
  int totalMem;
};

typedef struct cnrtQueue* cnrtQueue_t;
typedef struct cnrtNotifier* cnrtNotifier_t;

cnrtRet_t cnrtGetDeviceCount(unsigned* count);
cnrtRet_t cnrtSetDevice(int ordinal);
cnrtRet_t cnrtGetDevice(int* ordinal);
cnrtRet_t cnrtDeviceGetAttribute(int* value, cnrtDeviceAttr_t attribute, int device);
cnrtRet_t cnrtGetDeviceProperties(cnrtDeviceProp_t* properties, int device);
cnrtRet_t cnrtMemGetInfo(size_t* free, size_t* total);

cnrtRet_t cnrtQueueCreate(cnrtQueue_t* queue);
cnrtRet_t cnrtQueueSync(cnrtQueue_t queue);
cnrtRet_t cnrtQueueDestroy(cnrtQueue_t queue);

cnrtRet_t cnrtMalloc(void** pointer, size_t bytes);
cnrtRet_t cnrtFree(void* pointer);
cnrtRet_t cnrtMemcpy(void* to, void* from, size_t bytes, cnrtMemTransDir_t direction);
cnrtRet_t cnrtMemcpyAsync(void* to, void* from, size_t bytes, cnrtQueue_t queue,
                          cnrtMemTransDir_t direction);
cnrtRet_t cnrtMemset(void* to, int value, size_t bytes);
cnrtRet_t cnrtMemsetAsync(void* to, int value, size_t bytes, cnrtQueue_t queue);

// There is no clock: every duration is 0.
cnrtRet_t cnrtNotifierCreate(cnrtNotifier_t* notifier);
cnrtRet_t cnrtNotifierDestroy(cnrtNotifier_t notifier);
cnrtRet_t cnrtPlaceNotifier(cnrtNotifier_t notifier, cnrtQueue_t queue);
cnrtRet_t cnrtWaitNotifier(cnrtNotifier_t notifier);
cnrtRet_t cnrtNotifierDuration(cnrtNotifier_t start, cnrtNotifier_t end, float* time);

cnrtRet_t cnrtGetLastError();
cnrtRet_t cnrtPeekAtLastError();
const char* cnrtGetErrorStr(cnrtRet_t status);
// Throws unless it is cnrtSuccess.
void cnrtRequire(cnrtRet_t status, const char* call);

inline constexpr auto& cnrtNotifierElapsedTime = cnrtNotifierDuration;
inline constexpr auto& cnrtCreateQueue = cnrtQueueCreate;
inline constexpr auto& cnrtSyncQueue = cnrtQueueSync;
inline constexpr auto& cnrtDestroyQueue = cnrtQueueDestroy;
inline constexpr auto& cnrtCreateNotifier = cnrtNotifierCreate;

#pragma GCC visibility pop
}  // namespace opbench_sim_runtime
// NOLINTEND(modernize-*,performance-enum-size)

#define CNRT_CHECK(call) cnrtRequire((call), #call)
