if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  return()
endif()

# The classes are for JDK 11, so that every supported version can run them.
find_program(JAVAC javac REQUIRED)
get_filename_component(jdk ${JAVAC} REALPATH)
get_filename_component(jdk ${jdk}/../.. ABSOLUTE)
set(programs ${CMAKE_CURRENT_SOURCE_DIR}/programs)
add_custom_command(OUTPUT planted/Paths.class
  COMMAND ${JAVAC} --release 11 -d . ${programs}/Paths.java ${programs}/Harness.java
  DEPENDS programs/Paths.java programs/Harness.java VERBATIM)
add_custom_command(OUTPUT libnatives.so
  COMMAND gcc -O2 -fno-optimize-sibling-calls -Wall -Wextra -shared -fPIC -I${jdk}/include -I${jdk}/include/linux
          ${programs}/natives.c -o libnatives.so
  DEPENDS programs/natives.c VERBATIM)
add_custom_target(hotspot_programs DEPENDS planted/Paths.class libnatives.so)

unspool_test(hotspot unspool_verdicts)
add_dependencies(hotspot_test hotspot_programs)
