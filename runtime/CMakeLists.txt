plait_add_library(runtime PUBLIC Threads::Threads PRIVATE ${plait_spdlog} ${CMAKE_DL_LIBS})
