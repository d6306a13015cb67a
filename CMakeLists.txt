cmake_minimum_required(VERSION 3.25)
file(STRINGS app/version.hpp version REGEX "kVersion")
string(REGEX MATCH "[0-9]+[.0-9]+" version "${version}")
project(opbench VERSION ${version} LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON) # the kernels may go into users' shared libraries
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(cmake/backends.cmake)
include(cmake/wheels.cmake)
option(OPBENCH_TESTS "Build the tests and the tuning tool" ON)
option(OPBENCH_WERROR "Treat warnings as errors" OFF)

set(OPBENCH_SANITIZE "" CACHE STRING "Sanitizers for host code, such as address,undefined")
if(OPBENCH_SANITIZE)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${OPBENCH_SANITIZE};-fno-sanitize-recover=all>")
  add_link_options(-fsanitize=${OPBENCH_SANITIZE})
endif()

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
include(cmake/install.cmake)

if(OPBENCH_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
