unspool_test(layering SOURCES layering_test.cc)
