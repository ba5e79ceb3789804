# The test `docs` compiles every C++ block of README.md and docs/: see extract.py.

if(PLAIT_SANITIZE OR NOT TARGET plait::http) # Nothing is run, so a sanitizer would have nothing to find.
  return()
endif()

find_package(Python3 REQUIRED)

file(GLOB pages CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/README.md" "${PROJECT_SOURCE_DIR}/docs/*.md")
if(NOT TARGET Stdexec::Stdexec)
  list(FILTER pages EXCLUDE REGEX "/execution\\.md$")
endif()
file(GLOB givens CONFIGURE_DEPENDS given/*.inc)
add_custom_command(OUTPUT blocks.cpp DEPENDS extract.py ${pages} ${givens}
  COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/extract.py" blocks.cpp ${pages} VERBATIM)

add_library(docs_blocks OBJECT EXCLUDE_FROM_ALL blocks.cpp)
target_link_libraries(docs_blocks PRIVATE plait::plait plait::http ${plait_spdlog}
  $<TARGET_NAME_IF_EXISTS:plait::asio> $<TARGET_NAME_IF_EXISTS:Asio::Asio> $<TARGET_NAME_IF_EXISTS:Stdexec::Stdexec>)
# An example names a result to show what it is, and may never use it.
target_compile_options(docs_blocks PRIVATE -Wno-unused-variable -Wno-unused-but-set-variable -Wno-unused-function
  -Wno-unused-parameter -Wno-shadow)

# The #line marks make GCC take the examples for headers, where a coroutine may hold no lambda.
target_compile_options(docs_blocks PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)

# The lock lets several copies of the tests share a build folder.
add_test(NAME docs COMMAND flock "${CMAKE_CURRENT_BINARY_DIR}"
  "${CMAKE_COMMAND}" --build "${PROJECT_BINARY_DIR}" --target docs_blocks)
