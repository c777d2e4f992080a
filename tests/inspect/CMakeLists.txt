unspool_test(inspect
  SOURCES aarch64_test.cc encoder_test.cc measures_test.cc write_sframe_test.cc
  USES unspool_inspect)
add_dependencies(inspect_test unspool_tool)
