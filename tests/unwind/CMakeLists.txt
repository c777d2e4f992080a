unspool_test(unwind SOURCES changing_stack_test.cc follow_code_test.cc link_register_test.cc walker_test.cc USES unspool_check)
