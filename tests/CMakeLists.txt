# Each folder NAME/ is one Catch2 program: the target test_NAME, and the test NAME. support/ is linked into all.

find_package(Asio)
find_package(Catch2 REQUIRED)

# Tests spend their time in the library and the kernel, and optimising Catch's macros would triple the build.
add_compile_options(-O0)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
file(CONFIGURE OUTPUT precompiled.cpp CONTENT "") # CMake precompiles a header only for a source that uses it.
add_library(test_support STATIC ${support_sources} "${CMAKE_CURRENT_BINARY_DIR}/precompiled.cpp")
target_include_directories(test_support PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(test_support PUBLIC plait::plait Catch2::Catch2 ${plait_spdlog})
plait_join_sources(test_support)
target_precompile_headers(test_support PRIVATE support/precompiled.hpp)
set_source_files_properties(support/main.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)

# Made in each build folder, so that no private key is kept with the sources.
set(certificates "${CMAKE_CURRENT_BINARY_DIR}/certificates")
add_custom_command(OUTPUT "${certificates}/done" DEPENDS support/make_certificates
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/support/make_certificates" "${certificates}" VERBATIM)
add_custom_target(test_certificates ALL DEPENDS "${certificates}/done")

if(PLAIT_STDEXEC_DIR) # No distribution has it.
  if(NOT EXISTS "${PLAIT_STDEXEC_DIR}/include/stdexec/execution.hpp")
    message(FATAL_ERROR "PLAIT_STDEXEC_DIR is ${PLAIT_STDEXEC_DIR}, which has no include/stdexec/execution.hpp.")
  endif()
  add_library(Stdexec::Stdexec INTERFACE IMPORTED)
  target_include_directories(Stdexec::Stdexec INTERFACE "${PLAIT_STDEXEC_DIR}/include")
endif()

plait_program_needs(asio plait::asio Asio::Asio)
plait_program_needs(execution plait::execution Stdexec::Stdexec)
plait_program_needs(http plait::http ZLIB::ZLIB)
plait_program_needs(soak plait::http)
plait_program_needs(streams plait::tls OpenSSL::SSL)
plait_add_programs(suites PREFIX test_ LINK test_support
  EXCEPT faults fuzz models packaging profiles refusals sanitizers tools)

# Never built here: this only puts the packaging tests' sources where clang-tidy finds them.
add_library(packaging_sources OBJECT EXCLUDE_FROM_ALL packaging/consumer/server.cpp packaging/consumer/secure.cpp
  packaging/consumer/web.cpp packaging/consumer/bridge.cpp)
target_link_libraries(packaging_sources PRIVATE plait::plait plait::asio $<TARGET_NAME_IF_EXISTS:plait::tls>
  $<TARGET_NAME_IF_EXISTS:plait::http>)

foreach(suite IN LISTS suites)
  # A test can name a private header from the root: "runtime/src/queue/run_queue.hpp". Those name each other from src.
  target_include_directories(test_${suite} PRIVATE "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/runtime/src")
  target_precompile_headers(test_${suite} REUSE_FROM test_support)
  plait_join_sources(test_${suite}) # So no two files of a suite may use one name.
  # Catch2 3 would shuffle the cases, and so what each inherits of the process's threads and signal handlers.
  add_test(NAME ${suite} COMMAND test_${suite} --order decl)
  set_tests_properties(${suite} PROPERTIES TIMEOUT 600) # A case that hangs is ended much sooner, by the runner.
endforeach()

# A short soak in each preset; scripts/soak makes long ones.
if(TARGET test_soak)
  set_tests_properties(soak PROPERTIES ENVIRONMENT "PLAIT_SOAK_SECONDS=4;PLAIT_SOAK_PAUSES=1")
endif()

if(TARGET test_streams)
  add_dependencies(test_streams test_certificates)
  set_source_files_properties(streams/kinds.cpp PROPERTIES COMPILE_DEFINITIONS "PLAIT_CERTIFICATES=\"${certificates}\"")
endif()

if(TARGET test_http)
  add_dependencies(test_http test_certificates)
  set_source_files_properties(http/fixtures.cpp PROPERTIES COMPILE_DEFINITIONS "PLAIT_CERTIFICATES=\"${certificates}\"")
endif()

add_subdirectory(docs)
add_subdirectory(embedding/plugin plugin)
if(NOT PLAIT_USES_LIBCXX) # The checker stands in for parts of libstdc++.
  add_subdirectory(models)
endif()
add_subdirectory(profiles)
add_subdirectory(refusals)
add_subdirectory(samples)
add_subdirectory(sanitizers)
add_subdirectory(tools)

# These have the linker stand between the libraries and the system, so the libraries must be static. The sweep knows the
# imports of one compiler and standard library, and replaces operator new, which ThreadSanitizer does not allow.
if(NOT BUILD_SHARED_LIBS AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND NOT PLAIT_USES_LIBCXX
   AND NOT PLAIT_SANITIZE MATCHES "thread")
  add_subdirectory(faults)
  add_subdirectory(fuzz)
endif()
