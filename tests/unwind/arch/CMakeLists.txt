unspool_test(arch unspool_audit)
