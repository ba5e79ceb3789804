# test_fuzz replays the seeds. Under a sanitizer there is also plait-fuzz, which scripts/fuzz builds and runs.
if(NOT TARGET plait-trace OR NOT TARGET sample_kv OR NOT TARGET plait::http)
  return()
endif()

find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(fuzz_common INTERFACE)
target_include_directories(fuzz_common INTERFACE .. "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/runtime/src"
  "${PROJECT_SOURCE_DIR}/io/src" "${PROJECT_SOURCE_DIR}/io/http/src" "${PROJECT_SOURCE_DIR}/samples" "${PROJECT_BINARY_DIR}/tools")
target_link_libraries(fuzz_common INTERFACE plait::plait plait::http Beast::Beast nlohmann_json::nlohmann_json ${plait_spdlog})
target_link_options(fuzz_common INTERFACE LINKER:--wrap=fopen,--wrap=if_nametoindex,--wrap=if_indextoname)

# Their objects are linked here, but for main(), which must therefore be in one of its own.
set_source_files_properties("${PROJECT_SOURCE_DIR}/tools/trace/main.cpp" "${PROJECT_SOURCE_DIR}/samples/kv/main.cpp"
  TARGET_DIRECTORY plait-trace sample_kv PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_executable(test_fuzz ${sources}
  "$<FILTER:$<TARGET_OBJECTS:plait-trace>,EXCLUDE,main.cpp>" "$<FILTER:$<TARGET_OBJECTS:sample_kv>,EXCLUDE,main.cpp>")
add_dependencies(test_fuzz plait-trace sample_kv)
set_target_properties(test_fuzz PROPERTIES OUTPUT_NAME replay)
target_compile_definitions(test_fuzz PRIVATE "PLAIT_SEEDS=\"${CMAKE_CURRENT_SOURCE_DIR}/seeds\"")
target_link_libraries(test_fuzz PRIVATE fuzz_common)
add_test(NAME fuzz COMMAND test_fuzz)

if(PLAIT_SANITIZE)
  # The parsers are compiled again, for coverage, and take the place of those in the libraries.
  set(parsers io/src/address/address runtime/src/config/settings runtime/src/config/sizing samples/kv/protocol samples/kv/session
    io/http/src/http1/parser io/http/src/message/fields io/http/src/message/text io/http/src/server/router
    tools/trace/explanation tools/trace/explorer tools/trace/lane tools/trace/occurrences tools/trace/page tools/trace/perfetto
    tools/trace/recording tools/trace/replay tools/trace/roster tools/trace/terminal tools/trace/wording)
  list(TRANSFORM parsers REPLACE ".+" "${PROJECT_SOURCE_DIR}/\\0.cpp")
  add_executable(plait-fuzz EXCLUDE_FROM_ALL ${sources} ${parsers})
  set_source_files_properties(${parsers} PROPERTIES COMPILE_OPTIONS "-O1;-fsanitize=fuzzer-no-link")
  target_compile_definitions(plait-fuzz PRIVATE PLAIT_WITH_LIBFUZZER)
  target_link_options(plait-fuzz PRIVATE -fsanitize=fuzzer)
  target_link_libraries(plait-fuzz PRIVATE fuzz_common)
endif()
