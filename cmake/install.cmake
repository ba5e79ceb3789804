# The install rules, with a CMake package and pkg-config files that still work when the prefix is moved.

include(CMakePackageConfigHelpers)

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/plait")

# plait::tls and plait::http are exported apart, so that the rest can be used without their dependencies.
get_property(libraries GLOBAL PROPERTY PLAIT_LIBRARIES)
list(REMOVE_ITEM libraries plait_tls plait_http)
install(TARGETS plait plait_execution ${libraries} EXPORT plait-targets FILE_SET HEADERS FILE_SET senders)
install(EXPORT plait-targets NAMESPACE plait:: DESTINATION "${package_folder}")
foreach(optional tls http)
  if(TARGET plait_${optional})
    install(TARGETS plait_${optional} EXPORT plait-${optional}-targets FILE_SET HEADERS FILE_SET senders)
    install(EXPORT plait-${optional}-targets NAMESPACE plait:: DESTINATION "${package_folder}")
  endif()
endforeach()

configure_package_config_file(cmake/plait-config.cmake.in plait-config.cmake INSTALL_DESTINATION "${package_folder}")
write_basic_package_version_file(plait-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES
  "${PROJECT_BINARY_DIR}/plait-config.cmake"
  "${PROJECT_BINARY_DIR}/plait-config-version.cmake"
  cmake/check_compiler.cmake
  cmake/FindLiburing.cmake
  cmake/FindNghttp2.cmake
  cmake/FindUriparser.cmake
  DESTINATION "${package_folder}")

# plait_install_pkg_config(NAME LIBRARIES target... [PUBLIC module...] PRIVATE module...)
function(plait_install_pkg_config name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LIBRARIES;PUBLIC;PRIVATE")
  set(libs "")
  foreach(library IN LISTS arg_LIBRARIES)
    get_target_property(type ${library} TYPE)
    if(NOT type STREQUAL "INTERFACE_LIBRARY")
      string(APPEND libs " -l${library}")
    endif()
  endforeach()
  # A static library leaves its own dependencies to whoever links it.
  if(NOT BUILD_SHARED_LIBS)
    list(APPEND arg_PUBLIC ${arg_PRIVATE})
  endif()
  list(JOIN arg_PUBLIC " " requires)
  foreach(kind LIBDIR INCLUDEDIR)
    cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_${kind} BASE_DIRECTORY "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig"
      OUTPUT_VARIABLE relative_${kind})
  endforeach()
  configure_file(cmake/plait.pc.in ${name}.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/${name}.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endfunction()

set(modules "liburing >= 2.3")
if(NOT TARGET plait_spdlog_headers)
  list(PREPEND modules spdlog)
endif()
plait_install_pkg_config(plait LIBRARIES plait_io plait_sync plait_runtime PRIVATE ${modules})
plait_install_pkg_config(plait-asio LIBRARIES plait_asio PUBLIC plait)
plait_install_pkg_config(plait-execution LIBRARIES plait_execution PUBLIC plait)
if(TARGET plait_tls)
  plait_install_pkg_config(plait-tls LIBRARIES plait_tls PUBLIC plait PRIVATE openssl)
endif()
if(TARGET plait_http)
  plait_install_pkg_config(plait-http LIBRARIES plait_http PUBLIC plait-tls PRIVATE plait-asio libnghttp2 liburiparser zlib)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The plait maintainers")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_NAME libplait-dev)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Headers and libraries, with a CMake package and pkg-config files.")
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libspdlog-dev, liburing-dev (>= 2.3)")
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "clang-19 | g++-14 | g++-13, libdw1, libssl-dev, libnghttp2-dev, liburiparser-dev, zlib1g-dev")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS libasio-dev)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ${BUILD_SHARED_LIBS})
  include(CPack)
endif()
