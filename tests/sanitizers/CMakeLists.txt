# Small programs, with and without a fault, under this build's sanitizer. The packaging tests also run them against a
# plait that has none.

add_executable(sanitizers_subject EXCLUDE_FROM_ALL subject.cpp)
target_link_libraries(sanitizers_subject PRIVATE plait::plait)

if(PLAIT_SANITIZE MATCHES "address|thread")
  find_package(Python3 REQUIRED)
  set_target_properties(sanitizers_subject PROPERTIES EXCLUDE_FROM_ALL OFF)
  add_test(NAME sanitizers COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/test_reports.py")
  set_tests_properties(sanitizers PROPERTIES TIMEOUT 240
    ENVIRONMENT "SUBJECT=$<TARGET_FILE:sanitizers_subject>;SANITIZE=${PLAIT_SANITIZE}")
endif()
