plait_add_library(runtime PUBLIC Threads::Threads
  PRIVATE ${plait_spdlog} ${CMAKE_DL_LIBS} $<BUILD_INTERFACE:Libdw::Headers> $<BUILD_INTERFACE:Protozero::Protozero>)
# The fault sweep has the linker stand between this file and its callers.
set_source_files_properties(src/memory/frame_cache.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The adapter to senders is among the runtime's headers. Users bring their own library of senders.
add_library(plait_execution INTERFACE)
add_library(plait::execution ALIAS plait_execution)
set_target_properties(plait_execution PROPERTIES EXPORT_NAME execution)
target_link_libraries(plait_execution INTERFACE plait::runtime)
