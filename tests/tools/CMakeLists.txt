# Each test_NAME.py runs whole programs: subject.cpp, the samples diagnose and http, plait-trace, gdb and Chromium.

if(NOT TARGET plait-trace OR NOT TARGET sample_diagnose)
  return()
endif()

find_package(Python3 REQUIRED)

add_executable(tools_subject subject.cpp)
target_include_directories(tools_subject PRIVATE ..)
target_link_libraries(tools_subject PRIVATE plait::plait)

if(TARGET sample_http)
  set(http $<TARGET_FILE:sample_http>)
endif()

set(names trace requests process)
if(NOT PLAIT_SANITIZE) # The page is the same in every build, and a sanitizer's core would be terabytes.
  list(APPEND names page gdb)
endif()
foreach(name IN LISTS names)
  add_test(NAME tools_${name} COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py")
  set_tests_properties(tools_${name} PROPERTIES TIMEOUT 240 ENVIRONMENT
    "SUBJECT=$<TARGET_FILE:tools_subject>;DIAGNOSE=$<TARGET_FILE:sample_diagnose>;TOOL=$<TARGET_FILE:plait-trace>;HTTP=${http};SANITIZE=${PLAIT_SANITIZE}")
endforeach()
