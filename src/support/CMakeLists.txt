unspool_layer(support SOURCES clock.cc file.cc file_bytes.cc parallel.cc spelling.cc staged_file.cc status_line.cc text.cc
  untrusted_path.cc
  path_claim.cc privilege.cc
  USES fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
