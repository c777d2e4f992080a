unspool_test(support unspool_support)
