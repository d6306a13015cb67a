find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED GLOBAL)

file(GLOB sources CONFIGURE_DEPENDS
  cli/*.cpp data/*.cpp gate/*.cpp report/*.cpp result/*.cpp run/*.cpp spec/*.cpp system/*.cpp timing/*.cpp
  verify/*.cpp user/*.cpp check/*.cpp)
list(FILTER sources EXCLUDE REGEX "/(main|completion)\\.cpp$")
add_library(opbench_app OBJECT ${sources} backends/backend.cpp)
target_link_libraries(opbench_app PUBLIC
  opbench_reference nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
# Without contraction, generated inputs have the same bits on every processor.
set_source_files_properties(data/fill.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

file(READ report/page.html page_html)
file(READ report/page.js page_script)
file(READ user/bridge.py python_bridge)
set(simulator ${PROJECT_SOURCE_DIR}/kernels/mlu/sim/include)
file(READ ${simulator}/bang.h bang_header)
file(READ ${simulator}/bang_core.h bang_core_header)
file(READ ${simulator}/cnrt.h cnrt_header)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  report/page.html report/page.js user/bridge.py
  ${simulator}/bang.h ${simulator}/bang_core.h ${simulator}/cnrt.h)
configure_file(embedded_text.hpp.in generated/embedded_text.hpp @ONLY)
target_include_directories(opbench_app PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

set(parts opbench_app opbench_reference)

if(USE_CPU)
  file(GLOB baselines CONFIGURE_DEPENDS baselines/eigen*.cpp)
  target_sources(opbench_app PRIVATE backends/cpu_backend.cpp ${baselines})
  list(APPEND parts opbench_cpu_kernels)
endif()

if(USE_CUDA)
  file(GLOB backend CONFIGURE_DEPENDS backends/cuda/*.cpp backends/cuda/*.cu baselines/*.cu)
  add_library(opbench_cuda_backend OBJECT ${backend})
  target_link_libraries(opbench_cuda_backend PUBLIC opbench_base fmt::fmt CUDA::cudart_static)
  # Older toolkits keep CUPTI apart, where the loader does not look.
  set(cupti ${CUDAToolkit_BIN_DIR}/../extras/CUPTI)
  target_include_directories(opbench_cuda_backend SYSTEM PRIVATE ${cupti}/include)
  target_compile_definitions(opbench_cuda_backend PRIVATE OPBENCH_CUPTI_FOLDER="${cupti}/lib64")
  if(CUDNN_INCLUDE_DIR)
    file(GLOB baselines CONFIGURE_DEPENDS baselines/cudnn*.cpp)
    target_sources(opbench_cuda_backend PRIVATE ${baselines})
    target_include_directories(opbench_cuda_backend SYSTEM PRIVATE ${CUDNN_INCLUDE_DIR})
    fetch_header_wheels(wheels)
    if(wheels)
      add_library(opbench_cudnn_graphs OBJECT baselines/graph/cudnn_graphs.cpp)
      target_link_libraries(opbench_cudnn_graphs PUBLIC opbench_reference CUDA::cudart_static)
      target_include_directories(opbench_cudnn_graphs SYSTEM PRIVATE
        ${CUDNN_INCLUDE_DIR} ${wheels}/include)
      target_compile_definitions(opbench_cudnn_graphs PRIVATE
        NV_CUDNN_FRONTEND_USE_DYNAMIC_LOADING CUDNN_FRONTEND_SKIP_JSON_LIB)
      # It only sets graphs up, and more would treble its compile time.
      target_compile_options(opbench_cudnn_graphs PRIVATE -O1)
      list(APPEND parts opbench_cudnn_graphs)
    else()
      message(WARNING "pip could not fetch cudnn-frontend, so attention and the row norms lack a cuDNN baseline")
    endif()
  endif()
  # For users' kernels, if the toolkit is on no path.
  set_source_files_properties(system/process.cpp PROPERTIES
    COMPILE_DEFINITIONS OPBENCH_CUDA_TOOLS="${CUDAToolkit_BIN_DIR}")
  list(APPEND parts opbench_cuda_backend opbench_cuda_kernels)
endif()

add_library(opbench_mlu_simulated_backend OBJECT backends/mlu/mlu_backend.cpp)
target_link_libraries(opbench_mlu_simulated_backend PRIVATE opbench_base fmt::fmt opbench_mlu_simulated)
list(APPEND parts opbench_mlu_simulated_backend opbench_mlu_simulator)

if(USE_BANG)
  add_library(opbench_mlu_backend OBJECT
    backends/mlu/mlu_backend.cpp ${PROJECT_SOURCE_DIR}/kernels/mlu/providers.cpp)
  target_link_libraries(opbench_mlu_backend PUBLIC opbench_mlu_kernels fmt::fmt PRIVATE opbench_mlu_card)
  if(BANG_CNNL)
    target_sources(opbench_mlu_backend PRIVATE baselines/cnnl.cpp)
    target_link_libraries(opbench_mlu_backend PUBLIC ${BANG_CNNL})
  endif()
  list(APPEND parts opbench_mlu_backend)
endif()

# Operators, kernels and backends register themselves, so every object must be linked.
add_library(opbench_all INTERFACE)
foreach(part IN LISTS parts)
  target_link_libraries(opbench_all INTERFACE ${part} $<TARGET_OBJECTS:${part}>)
endforeach()

add_library(opbench_main OBJECT cli/main.cpp cli/completion.cpp)
target_link_libraries(opbench_main PUBLIC opbench_app CLI11::CLI11)

add_executable(opbench)
target_link_libraries(opbench PRIVATE opbench_main opbench_all)
