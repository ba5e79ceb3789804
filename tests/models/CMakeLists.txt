# The program `models` is a copy of plait and the models of this folder, both instrumented, and the checker.

find_path(RELACY_INCLUDE_DIR relacy/relacy.hpp)
if(NOT RELACY_INCLUDE_DIR OR NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang" OR NOT CMAKE_BUILD_TYPE STREQUAL "Release"
   OR PLAIT_SANITIZE OR BUILD_SHARED_LIBS)
  message(STATUS "Leaving out the models, which need Relacy, Clang and a static release build")
  return()
endif()

find_package(Python3 REQUIRED)

set(copy "${CMAKE_CURRENT_BINARY_DIR}/source")
file(GLOB_RECURSE originals CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}"
  "${PROJECT_SOURCE_DIR}/runtime/*pp" "${PROJECT_SOURCE_DIR}/sync/*pp"
  "${PROJECT_SOURCE_DIR}/io/include/*pp" "${PROJECT_SOURCE_DIR}/io/src/*pp")
list(TRANSFORM originals PREPEND "${copy}/" OUTPUT_VARIABLE copies)
list(TRANSFORM originals PREPEND "${PROJECT_SOURCE_DIR}/")
add_custom_command(OUTPUT "${copy}/product.cpp" ${copies} DEPENDS prepare.py edits.py mutants.txt ${originals}
  COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/prepare.py" "${copy}" VERBATIM)
add_custom_target(models_source DEPENDS "${copy}/product.cpp")

# A header in replacements/ hides the runtime's own. The originals come last, for clang-tidy in a folder where nothing
# has been built.
add_library(models_settings INTERFACE)
target_include_directories(models_settings INTERFACE replacements)
foreach(root IN ITEMS "${copy}" "${PROJECT_SOURCE_DIR}")
  target_include_directories(models_settings SYSTEM INTERFACE
    "${root}" "${root}/runtime/include" "${root}/runtime/src" "${root}/sync/include" "${root}/io/include"
    "${root}/io/src")
endforeach()
# Emulated thread-locals are reached by a call, through which the checker gives each fiber its own. With -fPIC
# the headers take no short cut to them.
target_compile_options(models_settings INTERFACE -UNDEBUG -fPIC -femulated-tls -ffunction-sections -gline-tables-only -gdwarf-4
  "SHELL:-include \"${CMAKE_CURRENT_SOURCE_DIR}/checker/checker.hpp\"")
add_dependencies(models_settings models_source)

file(GLOB checker_sources CONFIGURE_DEPENDS checker/*.cpp)
add_library(models_checker OBJECT ${checker_sources})
target_include_directories(models_checker SYSTEM PRIVATE "${RELACY_INCLUDE_DIR}")
target_compile_options(models_checker PRIVATE -O2 -U_FORTIFY_SOURCE) # which takes Relacy's fibers for a corrupt stack

file(GLOB model_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER model_sources EXCLUDE REGEX "/stubs.cpp$")
add_library(models_subject OBJECT ${model_sources} "${copy}/product.cpp")
target_link_libraries(models_subject PRIVATE models_settings)
target_compile_options(models_subject PRIVATE -O1 -fsanitize=thread "SHELL:-mllvm -tsan-instrument-func-entry-exit=0")
set_source_files_properties("${copy}/product.cpp" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -w)
set_target_properties(models_checker models_subject PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# Addresses and errors come from plait::io, without the runtime that it links. A fixed layout makes runs repeatable.
add_executable(models stubs.cpp)
target_link_libraries(models PRIVATE models_checker models_subject models_settings $<TARGET_FILE:plait_io> Liburing::Liburing)
add_dependencies(models plait_io)
target_link_options(models PRIVATE -no-pie LINKER:--gc-sections)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${checker_sources})
foreach(source IN LISTS checker_sources)
  file(STRINGS "${source}" wrappers REGEX "^MODEL_WRAP")
  string(REGEX MATCHALL "MODEL_WRAP.\"[^\"]+" wrappers "${wrappers}")
  list(TRANSFORM wrappers REPLACE ".*\"" "LINKER:--wrap=")
  target_link_options(models PRIVATE ${wrappers})
endforeach()

# Never built: these only put the sources of the two unity builds where clang-tidy finds them.
add_library(models_checker_sources OBJECT EXCLUDE_FROM_ALL ${checker_sources})
target_include_directories(models_checker_sources SYSTEM PRIVATE "${RELACY_INCLUDE_DIR}")
add_library(models_sources OBJECT EXCLUDE_FROM_ALL ${model_sources} stubs.cpp)
target_link_libraries(models_sources PRIVATE models_settings)
set_target_properties(models PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_test(NAME models COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/check.py" $<TARGET_FILE:models>)
set_tests_properties(models PROPERTIES TIMEOUT 240)
