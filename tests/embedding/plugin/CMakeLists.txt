# A plug-in with plait inside, of which test_embedding loads many copies.
add_library(test_plugin MODULE plugin.cpp)
target_link_libraries(test_plugin PRIVATE plait::runtime)
target_include_directories(test_plugin PRIVATE ../..)

add_dependencies(test_embedding test_plugin)
target_link_libraries(test_embedding PRIVATE ${CMAKE_DL_LIBS})
set_source_files_properties(../plugins.cpp TARGET_DIRECTORY test_embedding
  PROPERTIES COMPILE_DEFINITIONS "PLAIT_TEST_PLUGIN=\"$<TARGET_FILE:test_plugin>\"")
