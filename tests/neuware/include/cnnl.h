#pragma once

// Stands in for CNNL: the calls that the baseline makes, for f32, with the rules that are known.

#include <cnrt.h>

#include <algorithm>
#include <cmath>
#include <vector>

enum cnnlStatus_t { CNNL_STATUS_SUCCESS, CNNL_STATUS_BAD_PARAM };
enum cnnlTensorLayout_t { CNNL_LAYOUT_ARRAY };
enum cnnlDataType_t { CNNL_DTYPE_FLOAT, CNNL_DTYPE_HALF, CNNL_DTYPE_BFLOAT16 };
enum cnnlSoftmaxAlgorithm_t { CNNL_SOFTMAX_ACCURATE };
enum cnnlSoftmaxMode_t {
  CNNL_SOFTMAX_MODE_HIGH_DIMENSION,
  CNNL_SOFTMAX_MODE_MEDIUM_DIMENSION,
  CNNL_SOFTMAX_MODE_LOW_DIMENSION
};

struct cnnlContext {
  cnrtQueue_t queue;
};
struct cnnlTensor {
  cnnlDataType_t type;
  std::vector<int> sizes;
};
using cnnlHandle_t = cnnlContext*;
using cnnlTensorDescriptor_t = cnnlTensor*;

inline cnnlStatus_t cnnlSucceedsIf(bool condition) {
  return condition ? CNNL_STATUS_SUCCESS : CNNL_STATUS_BAD_PARAM;
}
inline const char* cnnlGetErrorString(cnnlStatus_t) { return "CNNL_STATUS_BAD_PARAM"; }
inline cnnlStatus_t cnnlCreate(cnnlHandle_t* handle) {
  return cnnlSucceedsIf(*handle = new cnnlContext{});
}
inline cnnlStatus_t cnnlSetQueue(cnnlHandle_t handle, cnrtQueue_t queue) {
  return cnnlSucceedsIf(handle->queue = queue);
}
inline cnnlStatus_t cnnlCreateTensorDescriptor(cnnlTensorDescriptor_t* tensor) {
  return cnnlSucceedsIf(*tensor = new cnnlTensor{});
}

inline cnnlStatus_t cnnlDestroyTensorDescriptor(cnnlTensorDescriptor_t tensor) {
  delete tensor;
  return CNNL_STATUS_SUCCESS;
}

inline cnnlStatus_t cnnlSetTensorDescriptor(cnnlTensorDescriptor_t tensor, cnnlTensorLayout_t,
                                            cnnlDataType_t type, int rank, const int* sizes) {
  *tensor = {type, {sizes, sizes + rank}};
  return cnnlSucceedsIf(type == CNNL_DTYPE_FLOAT);
}

inline cnnlStatus_t cnnlSoftmaxForward(cnnlHandle_t handle, cnnlSoftmaxAlgorithm_t,
                                       cnnlSoftmaxMode_t mode, const void*,
                                       cnnlTensorDescriptor_t in, const void* x, const void*,
                                       cnnlTensorDescriptor_t out, void* y) {
  if (!handle->queue || in->sizes.size() != 3 || out->sizes != in->sizes)
    return CNNL_STATUS_BAD_PARAM;
  const int length = in->sizes[mode];
  const int step = (mode < 1 ? in->sizes[1] : 1) * (mode < 2 ? in->sizes[2] : 1);
  const auto* from = static_cast<const float*>(x);
  for (int at = 0; at < in->sizes[0] * in->sizes[1] * in->sizes[2]; ++at) {
    double sum = 0;
    for (int i = 0; i < length; ++i)
      sum += std::exp(double{from[at + (i - at / step % length) * step]} - from[at]);
    static_cast<float*>(y)[at] = 1 / sum;
  }
  return CNNL_STATUS_SUCCESS;
}

inline cnnlStatus_t cnnlGetLayerNormOpWorkspaceSize(cnnlHandle_t, int, cnnlTensorDescriptor_t,
                                                    size_t* bytes) {
  return cnnlSucceedsIf(*bytes = 100);
}

inline cnnlStatus_t cnnlLayerNormForward(cnnlHandle_t handle, cnnlTensorDescriptor_t in,
                                         const void* x, int axis, cnnlTensorDescriptor_t parameters,
                                         const void* weight, const void* bias, float eps,
                                         void* workspace, size_t workspace_bytes,
                                         cnnlTensorDescriptor_t, void* y,
                                         cnnlTensorDescriptor_t statistics, void* means,
                                         void* rstds) {
  const int rows = in->sizes[0];
  const int cols = in->sizes[1];
  if (!handle->queue || axis != 1 || workspace_bytes < 100 ||
      statistics->sizes != std::vector{rows} || !weight != !bias ||
      (weight && parameters->sizes != std::vector{cols}))
    return CNNL_STATUS_BAD_PARAM;
  std::fill_n(static_cast<char*>(workspace), 100, 0);
  for (int row = 0; row < rows; ++row) {
    const float* from = static_cast<const float*>(x) + row * cols;
    double mean = 0;
    double variance = 0;
    for (int i = 0; i < cols; ++i) mean += double{from[i]} / cols;
    for (int i = 0; i < cols; ++i) variance += (from[i] - mean) * (from[i] - mean) / cols;
    static_cast<float*>(means)[row] = mean;
    const double rstd = static_cast<float*>(rstds)[row] = 1 / std::sqrt(variance + eps);
    for (int i = 0; i < cols; ++i) {
      const double normal = (from[i] - mean) * rstd;
      static_cast<float*>(y)[row * cols + i] =
          weight
              ? normal * static_cast<const float*>(weight)[i] + static_cast<const float*>(bias)[i]
              : normal;
    }
  }
  return CNNL_STATUS_SUCCESS;
}
