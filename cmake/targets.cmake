# How plait's libraries and programs are declared. Sources are found by folder, so a new file needs no edit here.

# plait_precompile_headers(TARGET)
# Most sources take less time than the standard headers that they include. This hides a missing #include, and compiler
# caches share little of it between checkouts, so it is an option.
function(plait_precompile_headers target)
  get_target_property(sources ${target} SOURCES)
  list(LENGTH sources count)
  if(PLAIT_QUICK_BUILD AND count GREATER 3)
    target_precompile_headers(${target} PRIVATE <algorithm> <array> <atomic> <chrono> <coroutine> <functional> <memory>
      <mutex> <optional> <ranges> <span> <stop_token> <string> <system_error> <thread> <variant> <vector>)
  endif()
endfunction()

# plait_join_sources(TARGET)
# In a quick build, compiles its sources in a few large units, which then instantiate each template once.
function(plait_join_sources target)
  if(PLAIT_QUICK_BUILD)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 24)
  endif()
endfunction()

# plait_add_library(NAME [PUBLIC library...] [PRIVATE library...])
# Makes plait::NAME from include/ and src/ of the current folder. With no sources it is header-only.
function(plait_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 links "" "" "PUBLIC;PRIVATE")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS include/*.hpp)
  set(target plait_${name})

  if(sources)
    set(visibility PUBLIC)
    add_library(${target} ${sources})
    target_include_directories(${target} PRIVATE src)
    target_link_libraries(${target} PRIVATE ${links_PRIVATE})
    if(NOT CMAKE_UNITY_BUILD)
      plait_precompile_headers(${target})
    endif()
    # Position-independent, so that a static plait can go into a plug-in, but calls stay direct. Thread-locals
    # keep the default model, of which the linker makes a plain load in an executable. With initial-exec, each plug-in
    # would take all of its thread-locals from a reserve of under 2 KiB.
    target_compile_options(${target} PRIVATE -fno-semantic-interposition)
    target_link_options(${target} PRIVATE LINKER:-z,nodelete) # see runtime/src/os/shared_object.hpp
    set_target_properties(${target} PROPERTIES
      POSITION_INDEPENDENT_CODE ON
      VERSION ${PROJECT_VERSION}
      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
      INSTALL_RPATH $ORIGIN)
  else()
    set(visibility INTERFACE)
    add_library(${target} INTERFACE)
  endif()

  add_library(plait::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  # Those that need a library of senders are a set apart, which all_verify_interface_header_sets leaves out.
  set(senders ${headers})
  list(FILTER senders INCLUDE REGEX "/plait/(runtime/execution/|execution.hpp$)")
  list(REMOVE_ITEM headers ${senders} "")
  target_sources(${target} ${visibility} FILE_SET HEADERS BASE_DIRS include FILES ${headers})
  if(senders)
    target_sources(${target} ${visibility} FILE_SET senders TYPE HEADERS BASE_DIRS include FILES ${senders})
    set_target_properties(${target} PROPERTIES INTERFACE_HEADER_SETS_TO_VERIFY HEADERS)
  endif()
  target_compile_features(${target} ${visibility} cxx_std_20)
  target_link_libraries(${target} ${visibility} ${links_PUBLIC})
  set_property(GLOBAL APPEND PROPERTY PLAIT_LIBRARIES ${target})
endfunction()

# plait_program_needs(NAME library...)
# Links more libraries into the program that plait_add_programs() makes of NAME, which is left out if one is missing.
function(plait_program_needs name)
  set(plait_needs_${name} ${ARGN} PARENT_SCOPE)
endfunction()

# plait_add_programs(RESULT PREFIX prefix LINK library... [EXCEPT name...])
# Makes the target <prefix>NAME from each NAME.cpp and each folder NAME/ of sources, and lists the names in RESULT.
function(plait_add_programs result)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "PREFIX" "LINK;EXCEPT")
  file(GLOB names CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.cpp */*.cpp)
  list(TRANSFORM names REPLACE "(/.*|\\.cpp)$" "")
  list(REMOVE_DUPLICATES names)
  list(REMOVE_ITEM names support ${arg_EXCEPT})

  set(made "")
  foreach(name IN LISTS names)
    set(missing "")
    foreach(library IN LISTS plait_needs_${name})
      if(NOT TARGET ${library})
        list(APPEND missing ${library})
      endif()
    endforeach()
    if(missing)
      message(STATUS "Leaving out ${arg_PREFIX}${name}, which needs ${missing}")
      continue()
    endif()

    file(GLOB sources CONFIGURE_DEPENDS ${name}.cpp ${name}/*.cpp)
    add_executable(${arg_PREFIX}${name} ${sources})
    target_link_libraries(${arg_PREFIX}${name} PRIVATE ${arg_LINK} ${plait_needs_${name}})
    set_target_properties(${arg_PREFIX}${name} PROPERTIES OUTPUT_NAME ${name})
    list(APPEND made ${name})
  endforeach()
  set(${result} ${made} PARENT_SCOPE)
endfunction()
