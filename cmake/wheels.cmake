# Headers that NVIDIA ships in Python wheels, at the versions and hashes of scripts/header-wheels.txt.

# Sets `result` to the folder in which the wheels are unpacked, or to nothing if pip cannot get them.
function(fetch_header_wheels result)
  set(list ${PROJECT_SOURCE_DIR}/scripts/header-wheels.txt)
  set(folder ${PROJECT_BINARY_DIR}/wheels)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${list})
  file(SHA256 ${list} digest)
  if(NOT EXISTS ${folder}/${digest})
    file(REMOVE_RECURSE ${folder})
    # Only headers are used, so every machine takes the same files.
    execute_process(
      COMMAND python3 -m pip download --quiet --no-deps --only-binary :all: --require-hashes
              --python-version 3.11 --platform manylinux_2_28_x86_64 --dest ${folder} -r ${list}
      RESULT_VARIABLE failure)
    if(failure)
      set(${result} "" PARENT_SCOPE)
      return()
    endif()
    file(GLOB wheels ${folder}/*.whl)
    foreach(wheel IN LISTS wheels)
      file(ARCHIVE_EXTRACT INPUT ${wheel} DESTINATION ${folder} PATTERNS "*include/*" "*.dist-info/licenses/*")
    endforeach()
    file(TOUCH ${folder}/${digest})
  endif()
  set(${result} ${folder} PARENT_SCOPE)
endfunction()
