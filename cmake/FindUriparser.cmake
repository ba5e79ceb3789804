# Finds uriparser, which some packagers ship without a CMake package, and defines Uriparser::Uriparser.

find_path(Uriparser_INCLUDE_DIR uriparser/Uri.h)
find_library(Uriparser_LIBRARY uriparser)
mark_as_advanced(Uriparser_INCLUDE_DIR Uriparser_LIBRARY)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Uriparser REQUIRED_VARS Uriparser_LIBRARY Uriparser_INCLUDE_DIR)

if(Uriparser_FOUND AND NOT TARGET Uriparser::Uriparser)
  add_library(Uriparser::Uriparser UNKNOWN IMPORTED)
  set_target_properties(Uriparser::Uriparser PROPERTIES
    IMPORTED_LOCATION "${Uriparser_LIBRARY}"
    INTERFACE_INCLUDE_DIRECTORIES "${Uriparser_INCLUDE_DIR}")
endif()
