# Planning is host code, built and tested with or without a toolkit.
file(GLOB planning CONFIGURE_DEPENDS *.cpp)
add_library(opbench_cuda_plans STATIC ${planning})
target_link_libraries(opbench_cuda_plans PUBLIC opbench_base)

if(USE_CUDA)
  file(GLOB sources CONFIGURE_DEPENDS *.cu)
  add_library(opbench_cuda_kernels OBJECT ${sources})
  target_link_libraries(opbench_cuda_kernels PUBLIC opbench_cuda_plans CUDA::cudart_static)
  target_compile_options(opbench_cuda_kernels PRIVATE --threads=2)
endif()
