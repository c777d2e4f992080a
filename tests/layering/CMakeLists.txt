unspool_test(layering)
