# Each test_NAME.py runs the sample NAME, and points real clients at it on loopback.

find_package(Python3 REQUIRED)

file(GLOB scripts CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" test_*.py)
foreach(script IN LISTS scripts)
  string(REGEX REPLACE "^test_|\\.py$" "" name ${script})
  if(TARGET sample_${name})
    add_test(NAME sample_${name} COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/${script}")
    set_tests_properties(sample_${name} PROPERTIES TIMEOUT 240
      ENVIRONMENT "SAMPLES=$<TARGET_FILE_DIR:sample_${name}>;CERTIFICATES=${certificates}")
  endif()
endforeach()
