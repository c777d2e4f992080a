# Built by a plain command, so that no sanitizer catches its faults.
add_custom_command(OUTPUT crasher
  COMMAND g++ -O2 -g -fno-optimize-sibling-calls -fno-ipa-cp -fno-ipa-sra -Wall -Wextra -pthread -Wl,--build-id
          ${CMAKE_CURRENT_SOURCE_DIR}/programs/crasher.cc -o crasher
  DEPENDS programs/crasher.cc
  VERBATIM)
add_custom_target(unspool_crasher DEPENDS crasher)

unspool_test(crashes unspool_verdicts)
add_dependencies(crashes_test unspool_crasher unspool_crash)
