unspool_test(tables unspool_audit)
