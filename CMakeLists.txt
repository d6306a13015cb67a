cmake_minimum_required(VERSION 3.25)
project(opbench LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(cmake/backends.cmake)
include(cmake/wheels.cmake)
option(OPBENCH_TESTS "Build the tests and the tuning tool" ON)
option(OPBENCH_WERROR "Treat warnings as errors" OFF)

find_package(OpenMP REQUIRED COMPONENTS CXX)

add_library(opbench_base INTERFACE)
target_include_directories(opbench_base INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(opbench_base INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers>"
  # CMake learnt this nvcc flag only in 3.25.2.
  "$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra,-Wno-missing-field-initializers>")
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 warns falsely inside its own std::string.
  target_compile_options(opbench_base INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict>)
endif()
set(CMAKE_COMPILE_WARNING_AS_ERROR ${OPBENCH_WERROR})

add_subdirectory(kernels/cuda)
if(USE_CPU)
  add_subdirectory(kernels/cpu)
endif()
add_subdirectory(reference)
add_subdirectory(kernels/mlu)
add_subdirectory(app)

if(OPBENCH_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
