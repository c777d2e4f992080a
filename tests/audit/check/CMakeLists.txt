unspool_test(check unspool_audit)
