find_package(fmt REQUIRED)

unspool_folder(support fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
