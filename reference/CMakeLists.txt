find_package(Eigen3 REQUIRED NO_MODULE GLOBAL)
find_package(fmt REQUIRED GLOBAL)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(opbench_reference OBJECT ${sources})
target_link_libraries(opbench_reference PUBLIC opbench_base Eigen3::Eigen fmt::fmt OpenMP::OpenMP_CXX)
