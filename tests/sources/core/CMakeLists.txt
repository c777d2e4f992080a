unspool_test(core)
