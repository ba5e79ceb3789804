# Runs before project(). Where nobody chose a compiler and the system's is too old (GCC 12 on Debian 12), takes a
# supported one from PATH: Clang 19, which the tests and their sanitizers use, or else the newest. A compiler that the
# user or a parent project chose is never replaced.

if(CMAKE_CXX_COMPILER OR CMAKE_TOOLCHAIN_FILE OR NOT "$ENV{CXX}$ENV{CMAKE_TOOLCHAIN_FILE}" STREQUAL "")
  return()
endif()

function(plait_accept_compiler result compiler)
  execute_process(COMMAND "${compiler}" -E -x c++ "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/supported_compiler.hpp"
    RESULT_VARIABLE refused OUTPUT_QUIET ERROR_QUIET)
  if(refused)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

block()
  set(names c++ clang++ g++ clang++-19)
  foreach(version RANGE 25 17 -1)
    list(APPEND names clang++-${version})
  endforeach()
  foreach(version RANGE 20 13 -1)
    list(APPEND names g++-${version})
  endforeach()
  find_program(compiler NAMES ${names} VALIDATOR plait_accept_compiler NO_CACHE)
  if(compiler)
    set(CMAKE_CXX_COMPILER "${compiler}" CACHE FILEPATH "C++ compiler")
  endif()
endblock()
