# Turns USE_CUDA and USE_CPU on where their tools are found, unless they were set by hand.

set(oldest_cuda 12.2)
find_package(CUDAToolkit ${oldest_cuda} QUIET)
set(have_nvcc OFF)
if(CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE)
  set(have_nvcc ON)
endif()
option(USE_CUDA "Build the CUDA backend" ${have_nvcc})
option(USE_CPU "Build the CPU backend" ON)

if(USE_CUDA)
  find_package(CUDAToolkit ${oldest_cuda} REQUIRED)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE} CACHE FILEPATH "The CUDA compiler")
  # The PTX for 90 lets later GPUs run the Hopper kernels.
  set(CMAKE_CUDA_ARCHITECTURES "80-real;90" CACHE STRING "GPUs to compile for")
  enable_language(CUDA)
  find_path(CUDNN_INCLUDE_DIR cudnn.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
endif()

message(STATUS "opbench backends: cuda ${USE_CUDA}, cpu ${USE_CPU}")
