# Refuses platforms and compilers on which plait cannot work. The installed package includes this too, because the
# user's own coroutines are what an old compiler gets wrong.

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "plait runs only on Linux, and this build is for ${CMAKE_SYSTEM_NAME}.")
endif()

if((CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
   OR (CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 17))
  message(FATAL_ERROR
    "plait needs Clang 17+ or GCC 13+, but ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_ID} "
    "${CMAKE_CXX_COMPILER_VERSION}. Older compilers miscompile coroutines: GCC 12 destroys temporaries in a co_await "
    "expression twice. On Debian 12, run `sudo apt-get install clang-19`, then configure again with "
    "`--fresh -DCMAKE_CXX_COMPILER=clang++-19`.")
endif()
