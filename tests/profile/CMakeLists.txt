unspool_test(profile SOURCES builder_test.cc recording_test.cc USES unspool_profile)
