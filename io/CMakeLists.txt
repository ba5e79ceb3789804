plait_add_library(io PUBLIC plait::runtime PRIVATE Liburing::Liburing)

# The optional libraries: asio/, http/ and tls/.
file(GLOB extensions CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(extension IN LISTS extensions)
  cmake_path(GET extension PARENT_PATH folder)
  add_subdirectory("${folder}")
endforeach()
