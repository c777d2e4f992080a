unspool_test(profile unspool_profile)
