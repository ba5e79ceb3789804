# A user's project. FROM says where it gets plait: package, subdirectory or git.
cmake_minimum_required(VERSION 3.25)
project(consumer CXX)
enable_testing()

if(FROM STREQUAL "package")
  find_package(plait 0.1 REQUIRED ${COMPONENTS})
elseif(FROM STREQUAL "subdirectory")
  add_subdirectory("${PLAIT}" plait)
else()
  include(FetchContent)
  FetchContent_Declare(plait GIT_REPOSITORY "${PLAIT}" GIT_TAG main)
  FetchContent_MakeAvailable(plait)
endif()

add_executable(server server.cpp)
target_link_libraries(server PRIVATE plait::plait)
file(GENERATE OUTPUT flags.txt CONTENT
  "$<TARGET_PROPERTY:server,COMPILE_OPTIONS>$<TARGET_PROPERTY:server,COMPILE_DEFINITIONS>${CMAKE_BUILD_TYPE}")
