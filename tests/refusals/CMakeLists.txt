# Programs that must not compile, or must be warned of: see check.py. Also the breaches that scripts/layers.py refuses.

if(PLAIT_SANITIZE) # Nothing is run, so a sanitizer would have nothing to find.
  return()
endif()

find_package(Python3 REQUIRED)

add_test(NAME layers COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/test_layers.py")

# The samples are not named .cpp, so that no linter tries to compile them.
file(GLOB samples CONFIGURE_DEPENDS *.inc)
add_test(NAME refusals COMMAND_EXPAND_LISTS
  COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/check.py" ${samples}
    --compiler "${CMAKE_CXX_COMPILER}" --id "${CMAKE_CXX_COMPILER_ID}" "--flags=${CMAKE_CXX_FLAGS}"
    --include "$<TARGET_PROPERTY:plait::plait,INTERFACE_INCLUDE_DIRECTORIES>")
