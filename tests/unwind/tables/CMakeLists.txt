unspool_test(tables APART unspool_audit)
