# plait-trace, and the gdb command.

if(PLAIT_INSTALL)
  install(FILES plait-gdb.py DESTINATION "${CMAKE_INSTALL_DATADIR}/plait")
endif()

find_package(nlohmann_json 3.7 QUIET)
find_package(CLI11 QUIET)
if(NOT nlohmann_json_FOUND OR NOT CLI11_FOUND)
  message(STATUS "Leaving out plait-trace, which needs CLI11 and nlohmann-json")
  return()
endif()

foreach(part html css js)
  file(READ trace/page.${part} page_${part})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS trace/page.${part})
endforeach()
file(CONFIGURE OUTPUT page.inc @ONLY CONTENT [[
constexpr std::string_view page_html = R"page(@page_html@)page";
constexpr std::string_view page_css = R"page(@page_css@)page";
constexpr std::string_view page_js = R"page(@page_js@)page";
]])

file(GLOB sources CONFIGURE_DEPENDS trace/*.cpp)
add_executable(plait-trace ${sources})
target_include_directories(plait-trace PRIVATE "${PROJECT_SOURCE_DIR}/runtime/src" "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(plait-trace PRIVATE plait::runtime nlohmann_json::nlohmann_json ${plait_spdlog})
# It parses its arguments as the samples do. CLI11 is slow to compile, so their build of that is shared if there is one.
if(TARGET samples_support)
  target_link_libraries(plait-trace PRIVATE samples_support)
else()
  target_sources(plait-trace PRIVATE ../samples/support/command_line.cpp)
  target_include_directories(plait-trace PRIVATE ../samples)
  target_link_libraries(plait-trace PRIVATE CLI11::CLI11)
endif()
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY "${CMAKE_INSTALL_FULL_BINDIR}" OUTPUT_VARIABLE libraries)
set_target_properties(plait-trace PROPERTIES INSTALL_RPATH "$ORIGIN/${libraries}")
if(PLAIT_INSTALL)
  install(TARGETS plait-trace)
endif()
