find_package(hwy REQUIRED)

add_library(opbench_cpu_kernels OBJECT row_norm.cpp softmax.cpp tiling.cpp)
target_link_libraries(opbench_cpu_kernels PUBLIC opbench_base hwy::hwy OpenMP::OpenMP_CXX)
