add_library(opbench_mlu_plans STATIC walk.cpp)
target_link_libraries(opbench_mlu_plans PUBLIC opbench_base)

file(GLOB kernels CONFIGURE_DEPENDS *.mlu)

# The simulator, and the same kernels built by the host compiler to run on it.
add_library(opbench_mlu_simulated INTERFACE)
target_include_directories(opbench_mlu_simulated INTERFACE sim/include)
target_compile_definitions(opbench_mlu_simulated INTERFACE
  OPBENCH_MLU=simulated OPBENCH_MLU_BACKEND="mlu-sim" OPBENCH_MLU_SIMULATED)

file(GLOB simulator CONFIGURE_DEPENDS sim/*.cpp)
add_library(opbench_mlu_simulator OBJECT ${simulator} ${kernels} providers.cpp)
target_link_libraries(opbench_mlu_simulator PUBLIC opbench_mlu_plans fmt::fmt PRIVATE opbench_mlu_simulated)
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX
  COMPILE_DEFINITIONS OPBENCH_MLU_ON_HOST COMPILE_OPTIONS -fno-strict-aliasing)
# Users' kernels are libraries that call the simulator in the program.
target_link_options(opbench_mlu_simulator INTERFACE "LINKER:--export-dynamic-symbol=*opbench_sim*")

if(USE_BANG)
  add_library(opbench_mlu_card INTERFACE)
  target_include_directories(opbench_mlu_card SYSTEM INTERFACE ${NEUWARE_HOME}/include)
  target_compile_definitions(opbench_mlu_card INTERFACE OPBENCH_MLU=card OPBENCH_MLU_BACKEND="mlu")

  list(TRANSFORM BANG_ARCHITECTURES PREPEND --bang-mlu-arch= OUTPUT_VARIABLE architectures)
  file(GLOB headers CONFIGURE_DEPENDS *.hpp)
  set(objects)
  foreach(kernel IN LISTS kernels)
    cmake_path(GET kernel FILENAME name)
    add_custom_command(OUTPUT ${name}.o
      COMMAND ${BANG_CNCC} -c ${kernel} -o ${name}.o -std=c++17 -O3 -fPIC -pthread ${architectures}
              --neuware-path=${NEUWARE_HOME} -I${NEUWARE_HOME}/include -I${PROJECT_SOURCE_DIR} -DOPBENCH_MLU=card
      DEPENDS ${kernel} ${headers} VERBATIM)
    list(APPEND objects ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  endforeach()
  add_library(opbench_mlu_kernels STATIC ${objects})
  set_target_properties(opbench_mlu_kernels PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(opbench_mlu_kernels PUBLIC opbench_mlu_plans ${BANG_CNRT})
endif()
