if(NOT PLAIT_HTTP)
  return()
endif()
if(NOT (PLAIT_TLS AND OpenSSL_FOUND AND Beast_FOUND AND Nghttp2_FOUND AND Uriparser_FOUND AND ZLIB_FOUND))
  message(STATUS "Leaving out plait::http, which needs plait::tls, Boost's headers, nghttp2, uriparser and zlib")
  return()
endif()

plait_add_library(http PUBLIC plait::tls plait::sync
  PRIVATE plait::asio $<BUILD_INTERFACE:Beast::Beast> Nghttp2::Nghttp2 Uriparser::Uriparser ZLIB::ZLIB)
if(PLAIT_SANITIZE) # Instrumented, Beast's WebSocket takes longer to optimise than the whole runtime.
  set_source_files_properties(src/server/websocket.cpp PROPERTIES COMPILE_OPTIONS -O0)
endif()

# Its sources spend most of their time in the same headers, so a whole build compiles them as one.
plait_join_sources(plait_http)
set_target_properties(plait_http PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
set_source_files_properties(src/server/websocket.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
