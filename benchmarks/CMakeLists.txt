# The programs of docs/benchmarks.md. scripts/bench builds the Go and Tokio peers.

if(NOT TARGET plait::tls)
  message(STATUS "Leaving out the benchmarks, which need plait::tls")
  return()
endif()

find_package(Asio REQUIRED)
find_package(Beast REQUIRED)
find_package(benchmark REQUIRED)
find_package(TBB QUIET)
find_package(OpenSSL 3 REQUIRED)

add_library(benchmarks_support STATIC support/measure.cpp support/work.cpp)
target_include_directories(benchmarks_support PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(benchmarks_support PUBLIC Threads::Threads)

# plait_add_benchmark(NAME PATTERN library...)
function(plait_add_benchmark name pattern)
  file(GLOB sources CONFIGURE_DEPENDS ${pattern})
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE benchmarks_support ${ARGN})
  plait_precompile_headers(${name})
endfunction()

plait_add_benchmark(plait-workloads workloads/*.cpp plait::plait plait::tls)
plait_add_benchmark(plait-mixed mixed/*.cpp plait::plait plait::tls plait::asio Asio::Asio)
plait_add_benchmark(plait-primitives primitives/*.cpp plait::plait Asio::Asio benchmark::benchmark_main)
if(TARGET plait::http)
  plait_add_benchmark(plait-web web/*.cpp plait::http)
  set_target_properties(plait-web PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
plait_add_benchmark(asio peers/asio/*.cpp Asio::Asio)
plait_add_benchmark(boost peers/boost/*.cpp Beast::Beast OpenSSL::SSL plait::asio)
set_target_properties(boost PROPERTIES EXCLUDE_FROM_ALL ON) # It is slow to compile.
plait_add_benchmark(threads peers/threads/*.cpp OpenSSL::SSL)
if(TBB_FOUND)
  plait_add_benchmark(tbb peers/tbb/*.cpp TBB::tbb)
endif()
plait_add_benchmark(load tools/load.cpp OpenSSL::SSL)
plait_add_benchmark(mixed-load tools/mixed_load.cpp OpenSSL::SSL)
plait_add_benchmark(confine tools/confine.cpp)
add_dependencies(plait-workloads confine) # The driver starts every program through it.
plait_add_benchmark(bare-echo floor/echo.cpp Liburing::Liburing)
