if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  unspool_test(v8 unspool_verdicts)
endif()
