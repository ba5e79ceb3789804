# Finds liburing 2.3 or newer, which ships no CMake package, and defines Liburing::Liburing.

find_path(Liburing_INCLUDE_DIR liburing.h)
find_library(Liburing_LIBRARY uring)
mark_as_advanced(Liburing_INCLUDE_DIR Liburing_LIBRARY)

# Before 2.4 the headers state no version, so this looks for the newest name that plait uses.
set(Liburing_2_3_OR_NEWER "")
if(EXISTS "${Liburing_INCLUDE_DIR}/liburing/io_uring.h")
  file(STRINGS "${Liburing_INCLUDE_DIR}/liburing/io_uring.h" Liburing_2_3_OR_NEWER REGEX IORING_SETUP_DEFER_TASKRUN)
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Liburing
  REQUIRED_VARS Liburing_LIBRARY Liburing_INCLUDE_DIR Liburing_2_3_OR_NEWER
  REASON_FAILURE_MESSAGE "plait needs liburing 2.3 or newer. Install liburing-dev (Debian, Ubuntu) or liburing-devel (Fedora).")

if(Liburing_FOUND AND NOT TARGET Liburing::Liburing)
  add_library(Liburing::Liburing UNKNOWN IMPORTED)
  set_target_properties(Liburing::Liburing PROPERTIES
    IMPORTED_LOCATION "${Liburing_LIBRARY}"
    INTERFACE_INCLUDE_DIRECTORIES "${Liburing_INCLUDE_DIR}")
endif()
