# The sweep of injected faults, and the check that it leaves out no import.
if(NOT TARGET plait::http)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(test_faults ${sources})
add_dependencies(test_faults test_certificates)
set_target_properties(test_faults PROPERTIES OUTPUT_NAME sweep)
target_include_directories(test_faults PRIVATE ..)
target_compile_definitions(test_faults PRIVATE "PLAIT_CERTIFICATES=\"${certificates}\"")
target_link_libraries(test_faults PRIVATE plait::plait plait::http)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS calls.cpp injector.cpp)
file(STRINGS calls.cpp lines REGEX "^PLAIT_WRAP")
string(REGEX MATCHALL "PLAIT_WRAP[A-Z_]*\\([A-Za-z0-9_]+" wrapped "${lines}")
list(TRANSFORM wrapped REPLACE ".*\\(" "")
file(STRINGS injector.cpp lines REGEX "^PLAIT_WRAP")
string(REGEX MATCHALL "_ZN[A-Za-z0-9_]+" pools "${lines}")
list(TRANSFORM wrapped PREPEND "LINKER:--wrap=" OUTPUT_VARIABLE options)
list(TRANSFORM pools PREPEND "LINKER:--wrap=")
target_link_options(test_faults PRIVATE ${options} ${pools})

add_test(NAME faults COMMAND test_faults)
set_tests_properties(faults PROPERTIES TIMEOUT 240)
if(PLAIT_SANITIZE) # Most of the time goes to starting threads, which these options make cheaper.
  set_tests_properties(faults PROPERTIES ENVIRONMENT
    "PLAIT_FAULT_STRIDE=3;ASAN_OPTIONS=detect_stack_use_after_return=0:quarantine_size_mb=8")
endif()

find_package(Python3 REQUIRED)
add_test(NAME faults_imports COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/check_imports.py"
  --nm "${CMAKE_NM}" --wrapped ${wrapped} --libraries
  $<TARGET_FILE:plait_runtime> $<TARGET_FILE:plait_sync> $<TARGET_FILE:plait_io> $<TARGET_FILE:plait_tls>)
