unspool_layer(profile
  SOURCES baseline.cc builder.cc companion_files.cc database.cc pruning.cc recording_reader.cc recording_writer.cc
          sample_merger.cc sqlite_header.cc
  USES unspool_support SQLite::SQLite3)
