# Stands for a parent project whose own spdlog uses std::format in place of {fmt}.

find_path(spdlog_headers spdlog/spdlog.h REQUIRED)
add_library(spdlog::spdlog INTERFACE IMPORTED)
target_include_directories(spdlog::spdlog INTERFACE "${spdlog_headers}")
target_compile_definitions(spdlog::spdlog INTERFACE SPDLOG_USE_STD_FORMAT)
