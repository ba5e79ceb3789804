plait_add_library(runtime PUBLIC Threads::Threads PRIVATE spdlog::spdlog)
