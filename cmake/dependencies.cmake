# What the libraries link. Tests, samples and benchmarks find their own.

list(APPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_LIST_DIR}")

find_package(Threads REQUIRED)
find_package(Liburing REQUIRED)
find_package(Libdw REQUIRED)
find_package(Protozero REQUIRED)

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(_LIBCPP_VERSION cstddef PLAIT_USES_LIBCXX)

# Whatever uses spdlog links ${plait_spdlog}.
set(plait_spdlog spdlog::spdlog)
if(NOT TARGET spdlog::spdlog) # A parent project may bring its own.
  find_package(spdlog REQUIRED)
  # A system's spdlog and fmt are compiled for libstdc++, and cannot be linked from libc++. Their headers alone will do.
  if(PLAIT_USES_LIBCXX)
    add_library(plait_spdlog_headers INTERFACE IMPORTED)
    target_include_directories(plait_spdlog_headers INTERFACE
      $<TARGET_PROPERTY:spdlog::spdlog_header_only,INTERFACE_INCLUDE_DIRECTORIES>)
    target_compile_definitions(plait_spdlog_headers INTERFACE
      $<TARGET_PROPERTY:spdlog::spdlog_header_only,INTERFACE_COMPILE_DEFINITIONS> FMT_HEADER_ONLY)
    set(plait_spdlog $<BUILD_INTERFACE:plait_spdlog_headers>)
  endif()
endif()

if(PLAIT_TLS)
  find_package(OpenSSL 3)
endif()
if(PLAIT_HTTP)
  find_package(Beast)
  find_package(Nghttp2)
  find_package(Uriparser)
  find_package(ZLIB)
endif()
