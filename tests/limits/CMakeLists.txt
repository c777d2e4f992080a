unspool_test(limits)
