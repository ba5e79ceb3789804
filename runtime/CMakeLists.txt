plait_add_library(runtime PUBLIC Threads::Threads
  PRIVATE ${plait_spdlog} ${CMAKE_DL_LIBS} $<BUILD_INTERFACE:Libdw::Headers> $<BUILD_INTERFACE:Protozero::Protozero>)
