# Finds Boost.Beast's headers, which some packagers ship without Boost's CMake package, and defines Beast::Beast.

find_path(Beast_INCLUDE_DIR boost/beast/version.hpp)
mark_as_advanced(Beast_INCLUDE_DIR)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Beast REQUIRED_VARS Beast_INCLUDE_DIR)

if(Beast_FOUND AND NOT TARGET Beast::Beast)
  add_library(Beast::Beast INTERFACE IMPORTED)
  target_include_directories(Beast::Beast INTERFACE "${Beast_INCLUDE_DIR}")
endif()
