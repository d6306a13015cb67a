# cmake -S . -B build -DCMAKE_PREFIX_PATH=WHERE_OPBENCH_IS_INSTALLED && cmake --build build
cmake_minimum_required(VERSION 3.25)
project(uses_opbench LANGUAGES CXX)

find_package(opbench REQUIRED COMPONENTS cpu OPTIONAL_COMPONENTS cuda)

add_executable(on_cpu on_cpu.cpp)
target_link_libraries(on_cpu PRIVATE opbench::cpu)

if(opbench_cuda_FOUND)
  add_executable(on_gpu on_gpu.cpp)
  target_link_libraries(on_gpu PRIVATE opbench::cuda)
endif()
