find_package(GTest REQUIRED)
include(GoogleTest)

# opbench again, with faulty kernels for the tests to choose through --kernel.
add_executable(opbench_planted planted/host_kernels.cpp planted/pretend_devices.cpp)
target_link_libraries(opbench_planted PRIVATE opbench_main opbench_all)

file(GLOB sources CONFIGURE_DEPENDS *.cpp support/*.cpp)
add_executable(opbench_tests ${sources} fuzz/readers.cpp)
target_link_libraries(opbench_tests PRIVATE opbench_all opbench_cuda_plans GTest::gmock_main)
add_dependencies(opbench_tests opbench opbench_planted)

# The CNNL baseline, on the simulator and a stand-in for the library.
add_library(opbench_cnnl_stand_in OBJECT ${PROJECT_SOURCE_DIR}/app/baselines/cnnl.cpp)
target_include_directories(opbench_cnnl_stand_in SYSTEM PRIVATE neuware/include)
target_link_libraries(opbench_cnnl_stand_in PRIVATE opbench_base opbench_mlu_simulated)
target_link_libraries(opbench_planted PRIVATE opbench_cnnl_stand_in)

# So that the compiler and the linter see it; the install test builds it as a user would.
file(GLOB consumers ${PROJECT_SOURCE_DIR}/examples/library/*.cpp)
if(NOT USE_CUDA)
  list(FILTER consumers EXCLUDE REGEX "gpu.cpp$")
endif()
add_library(opbench_consumers OBJECT ${consumers})
target_link_libraries(opbench_consumers PRIVATE opbench_base $<TARGET_NAME_IF_EXISTS:CUDA::cudart_static>)

if(NOT OPBENCH_SANITIZE)
  add_test(NAME BangBuild.FindsNeuwareAndCallsCncc COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/neuware/build_for_card.sh)
  add_test(NAME Install.TheArchiveWorksAnywhere
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install_test.sh ${PROJECT_BINARY_DIR} "${CUDAToolkit_BIN_DIR}/..")
endif()

add_library(opbench_fuzz_entry OBJECT fuzz/entry.cpp)
target_link_libraries(opbench_fuzz_entry PRIVATE opbench_base)
if(OPBENCH_SANITIZE MATCHES fuzzer)
  add_executable(opbench_fuzz fuzz/readers.cpp)
  target_link_libraries(opbench_fuzz PRIVATE opbench_fuzz_entry opbench_all -fsanitize=fuzzer)
endif()

if(USE_CUDA)
  target_sources(opbench_planted PRIVATE planted/cuda_kernels.cu)
  file(GLOB cuda_sources CONFIGURE_DEPENDS cuda/*.cpp)
  target_sources(opbench_tests PRIVATE ${cuda_sources})
endif()

# Suites that need a GPU have names that start with "Gpu".
gtest_discover_tests(opbench_tests TEST_FILTER "-Gpu*" NO_PRETTY_VALUES
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
gtest_discover_tests(opbench_tests TEST_FILTER "Gpu*" NO_PRETTY_VALUES
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} PROPERTIES LABELS gpu)
