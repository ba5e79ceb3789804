cmake_minimum_required(VERSION 3.25)

include(cmake/choose_compiler.cmake)
project(plait
  VERSION 0.1.0
  DESCRIPTION "A work-stealing, preemptive runtime for C++20 coroutines"
  LANGUAGES CXX)
include(cmake/check_compiler.cmake)

option(PLAIT_BUILD_TESTS "Build the tests (needs Catch2)" ${PROJECT_IS_TOP_LEVEL})
option(PLAIT_BUILD_SAMPLES "Build the samples (needs CLI11)" ${PROJECT_IS_TOP_LEVEL})
option(PLAIT_BUILD_TOOLS "Build plait-trace if CLI11 and nlohmann-json are found" ${PROJECT_IS_TOP_LEVEL})
option(PLAIT_BUILD_BENCHMARKS "Build the benchmarks (needs Google Benchmark and Asio)" ${PROJECT_IS_TOP_LEVEL})
option(PLAIT_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})
option(PLAIT_TLS "Build plait::tls if OpenSSL is found" ${PROJECT_IS_TOP_LEVEL})
set(PLAIT_STDEXEC_DIR "" CACHE PATH "A copy of NVIDIA's stdexec, against which to test <plait/execution.hpp>")
option(PLAIT_HTTP "Build plait::http if plait::tls, Boost, nghttp2, uriparser and zlib are found" ${PLAIT_TLS})
option(PLAIT_QUICK_BUILD "Precompile headers and join sources, which speeds up a whole build" OFF)

include(GNUInstallDirs)
include(cmake/settings.cmake)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

add_subdirectory(runtime)
add_subdirectory(sync)
add_subdirectory(io)

add_library(plait INTERFACE)
add_library(plait::plait ALIAS plait)
target_link_libraries(plait INTERFACE plait::io plait::sync plait::runtime)
configure_file(cmake/version.hpp.in include/plait/version.hpp)
target_sources(plait INTERFACE FILE_SET HEADERS
  BASE_DIRS "${PROJECT_BINARY_DIR}/include" FILES "${PROJECT_BINARY_DIR}/include/plait/version.hpp")

if(PLAIT_INSTALL)
  include(cmake/install.cmake)
endif()
if(PLAIT_BUILD_SAMPLES)
  add_subdirectory(samples)
endif()
if(PLAIT_BUILD_TOOLS)
  add_subdirectory(tools)
endif()
if(PLAIT_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
if(PLAIT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
