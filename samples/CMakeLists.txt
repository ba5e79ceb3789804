# Each NAME.cpp or NAME/ is one program: the target sample_NAME, built as samples/NAME. support/ is linked into all.

find_package(CLI11 REQUIRED)
find_package(OpenSSL 3)
find_package(PostgreSQL)
find_package(SQLite3)
find_package(nlohmann_json)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(samples_support STATIC ${support_sources})
target_include_directories(samples_support PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(samples_support PUBLIC plait::plait PRIVATE CLI11::CLI11)
# Flags are parsed once, and CLI11 takes several times as long to compile when optimised.
set_source_files_properties(support/command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)

plait_program_needs(checksum OpenSSL::Crypto)
plait_program_needs(database SQLite::SQLite3)
plait_program_needs(fetch plait::http)
plait_program_needs(http plait::http)
plait_program_needs(service plait::http PostgreSQL::PostgreSQL nlohmann_json::nlohmann_json)
plait_program_needs(websocket plait::http)
plait_add_programs(samples PREFIX sample_ LINK samples_support)
