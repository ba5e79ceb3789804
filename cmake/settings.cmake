# Settings for building plait itself. They belong to this directory, so none reaches a project that includes it.

if(NOT CMAKE_CXX_STANDARD OR CMAKE_CXX_STANDARD MATCHES "^(98|11|14|17)$")
  set(CMAKE_CXX_STANDARD 20)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

# Adds the target all_verify_interface_header_sets, which compiles each public header alone.
set(CMAKE_VERIFY_INTERFACE_HEADER_SETS ON)

add_compile_options(-Wall -Wextra -Wpedantic -Wnon-virtual-dtor -Wimplicit-fallthrough
  -Wno-missing-field-initializers) # Designated initialisers leave fields at their defaults on purpose.
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_compile_options(-Wshadow)
elseif(CMAKE_CXX_COMPILER_VERSION VERSION_LESS 15)
  # Until GCC 15 these often blame right code, such as the joining of two strings.
  add_compile_options(-Wno-array-bounds -Wno-dangling-reference -Wno-restrict -Wno-stringop-overflow
    -Wno-stringop-overread)
endif()

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND (PLAIT_QUICK_BUILD OR CMAKE_UNITY_BUILD))
  add_compile_options(-Wno-subobject-linkage) # It takes joined sources for headers, where a coroutine may hold no lambda.
endif()

set(PLAIT_SANITIZE "" CACHE STRING "Sanitizers for everything in this build, as given to -fsanitize=")
if(PLAIT_SANITIZE)
  add_compile_options(-fsanitize=${PLAIT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${PLAIT_SANITIZE})
endif()
