unspool_test(python unspool_verdicts)
