# What the libraries link. Tests, samples and benchmarks find their own.

list(APPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_LIST_DIR}")

find_package(Threads REQUIRED)
find_package(Liburing REQUIRED)
if(NOT TARGET spdlog::spdlog) # A parent project may bring its own.
  find_package(spdlog REQUIRED)
endif()
if(PLAIT_TLS)
  find_package(OpenSSL 3)
endif()
