unspool_test(tables SOURCES damage_test.cc expression_test.cc generated_test.cc readelf_test.cc repetition_test.cc
          sframe_test.cc
  USES unspool_check)
add_dependencies(tables_test unspool_tool)
