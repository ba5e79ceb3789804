# Finds the headers of elfutils' libdw, and defines Libdw::Headers. The library itself is loaded when a profile starts.

find_path(Libdw_INCLUDE_DIR elfutils/libdwfl.h)
mark_as_advanced(Libdw_INCLUDE_DIR)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Libdw REQUIRED_VARS Libdw_INCLUDE_DIR
  REASON_FAILURE_MESSAGE "Install elfutils' headers: libdw-dev on Debian, elfutils-devel on Fedora.")

if(Libdw_FOUND AND NOT TARGET Libdw::Headers)
  add_library(Libdw::Headers INTERFACE IMPORTED)
  target_include_directories(Libdw::Headers INTERFACE "${Libdw_INCLUDE_DIR}")
endif()
