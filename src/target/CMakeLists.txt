unspool_folder(target unspool_binary)
