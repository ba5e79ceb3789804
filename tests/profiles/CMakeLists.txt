# test_profiles.py runs subject.cpp, and reads its profiles with `go tool pprof`.

find_package(Python3 REQUIRED)

add_executable(profiles_subject subject.cpp)
target_include_directories(profiles_subject PRIVATE "${PROJECT_SOURCE_DIR}/runtime/src")
target_compile_options(profiles_subject PRIVATE -O1 -g -fomit-frame-pointer) # with inlining, as programs are built
target_link_libraries(profiles_subject PRIVATE plait::plait ${CMAKE_DL_LIBS})

add_test(NAME profiles COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/test_profiles.py")
set_tests_properties(profiles PROPERTIES TIMEOUT 300 ENVIRONMENT
  "SUBJECT=$<TARGET_FILE:profiles_subject>;STRIP=${CMAKE_STRIP};SANITIZE=${PLAIT_SANITIZE}")
