file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
unspool_test(profile unspool_profile SOURCES ${sources})
