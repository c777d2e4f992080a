unspool_test(target unspool_target)
