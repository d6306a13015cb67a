find_package(hwy REQUIRED GLOBAL)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(opbench_cpu_kernels OBJECT ${sources})
target_link_libraries(opbench_cpu_kernels PUBLIC opbench_base hwy::hwy OpenMP::OpenMP_CXX)
# So that a square root is one instruction, with no call behind it to set errno, and loops with
# a condition are vectorised without masks too. Neither changes a value.
target_compile_options(opbench_cpu_kernels PRIVATE -fno-math-errno -fno-trapping-math)
