unspool_test(arch APART unspool_audit)
