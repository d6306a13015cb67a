if(USE_CUDA)
  add_executable(time_plans time_plans.cpp)
  target_link_libraries(time_plans PRIVATE opbench_all)
endif()
