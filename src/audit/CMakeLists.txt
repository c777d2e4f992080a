unspool_folder(audit unspool_target)
