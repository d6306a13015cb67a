# What `cmake --install` and CPack deliver: the program, its data, and the kernels as libraries.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# fmt and Highway change their binary interfaces often, so the program carries its own.
set(private_libraries ${CMAKE_INSTALL_LIBDIR}/opbench)
file(RELATIVE_PATH from_program ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/opbench)
set_property(TARGET opbench APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${from_program}")
# A path that CMake will rewrite ends in an empty entry, which loads libraries from the working folder.
set_target_properties(opbench PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS opbench)
foreach(library fmt::fmt hwy::hwy)
  if(TARGET ${library})
    get_target_property(type ${library} TYPE)
    if(type STREQUAL SHARED_LIBRARY)
      install(IMPORTED_RUNTIME_ARTIFACTS ${library} LIBRARY DESTINATION ${private_libraries})
    endif()
  endif()
endforeach()

install(DIRECTORY configs examples results DESTINATION ${CMAKE_INSTALL_DATADIR}/opbench
  PATTERN ".*" EXCLUDE PATTERN __pycache__ EXCLUDE)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install(FILES app/cli/shells/opbench.bash RENAME opbench
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES app/cli/shells/opbench.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
# Debian's zsh reads the first under /usr, and the second under /usr/local as others do.
foreach(folder vendor-completions site-functions)
  install(FILES app/cli/shells/_opbench DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/${folder})
endforeach()

# The licences of what is compiled into the program, or carried beside it.
set(licences ${CMAKE_INSTALL_DOCDIR}/licences)
foreach(package libcli11 libeigen3 libfmt libhwy nlohmann-json3)
  install(FILES /usr/share/doc/${package}-dev/copyright OPTIONAL DESTINATION ${licences}/${package})
endforeach()
file(GLOB wheels ${PROJECT_BINARY_DIR}/wheels/*.dist-info)
foreach(wheel IN LISTS wheels)
  cmake_path(GET wheel STEM LAST_ONLY package)
  install(DIRECTORY ${wheel}/licenses/ DESTINATION ${licences}/${package})
endforeach()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/opbench)

# Makes opbench::NAME of these targets' objects.
function(install_kernels name)
  add_library(opbench_${name} STATIC)
  foreach(part IN LISTS ARGN)
    target_sources(opbench_${name} PRIVATE $<$<TARGET_EXISTS:${part}>:$<TARGET_OBJECTS:${part}>>)
  endforeach()
  set_target_properties(opbench_${name} PROPERTIES EXPORT_NAME ${name} LINKER_LANGUAGE CXX)
  target_compile_features(opbench_${name} INTERFACE cxx_std_20)
  add_dependencies(opbench opbench_${name}) # so that ./run.sh builds all that is installed
  install(TARGETS opbench_${name} EXPORT ${name} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/opbench)
  install(EXPORT ${name} NAMESPACE opbench:: DESTINATION ${package_folder})
endfunction()

if(USE_CPU)
  install_kernels(cpu opbench_cpu_kernels)
  target_link_libraries(opbench_cpu PRIVATE hwy::hwy OpenMP::OpenMP_CXX)
endif()
if(USE_CUDA)
  install_kernels(cuda opbench_cuda_kernels opbench_cuda_plans opbench_hopper_kernels)
  target_link_libraries(opbench_cuda PUBLIC CUDA::cudart_static)
  if(TARGET opbench_hopper_kernels)
    target_compile_definitions(opbench_cuda INTERFACE OPBENCH_HOPPER)
  endif()
endif()
install(DIRECTORY kernels DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/opbench
  FILES_MATCHING PATTERN *.hpp PATTERN *-inl.hpp EXCLUDE PATTERN mlu EXCLUDE PATTERN hopper EXCLUDE)
configure_file(cmake/opbenchConfig.cmake.in package/opbenchConfig.cmake @ONLY)
write_basic_package_version_file(package/opbenchConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_folder})

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT opbench)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Checks and times tensor operators' kernels")
set(CPACK_PACKAGE_DESCRIPTION "Verifies CUDA, CPU and MLU kernels against an f64 reference, and times them.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS g++)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libhwy-dev, libpython3-dev")
include(CPack)
