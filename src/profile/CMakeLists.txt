unspool_layer(profile
  SOURCES builder.cc database.cc recording_reader.cc recording_writer.cc sample_merger.cc staged_file.cc
  USES unspool_support SQLite::SQLite3)
