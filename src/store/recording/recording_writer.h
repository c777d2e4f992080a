#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "profile/profile.h"
#include "store/sqlite/database.h"
#include "support/staged_file.h"

namespace unspool::store {

struct RowCounts {
  size_t modules = 0;
  size_t files = 0;
  size_t functions = 0;
  size_t places = 0;
  size_t frames = 0;
  size_t stacks = 0;
  size_t threads = 0;
};

// Throws Failure while a recorder is writing there, or if a change would replace some other file beside it.
void require_finished(const std::string& path);

// Gives a finished recording the names that its profile now has, all or nothing.
void replace_names(const std::string& path, const profile::Profile& profile);

// Writes a growing profile to a recording. Any thread may call it, but only one at a time. Errors throw Failure.
//
// Between publish() and close() the database is in WAL mode: readers never block the recorder, and a killed recorder
// leaves nothing to roll back, which a reader without write access could not do. Nothing is synced to the disk.
class RecordingWriter {
 public:
  // Creates the recording under a temporary name, which the destructor removes unless it was published.
  explicit RecordingWriter(const std::string& path);

  // Replaces whatever recording was at the path.
  void publish();

  // Appends the rows added since the last commit, rewrites the run and clears its samples and calls, all or nothing.
  // A row is written once, so a frame keeps the name that it has now.
  void commit(profile::Profile& profile);

  // Leaves a single file, unless another program still has the recording open.
  void close();

 private:
  void open(const std::string& file);

  std::string path_;
  StagedFile file_;  // outlives database_: closing any descriptor of a file drops SQLite's locks on it
  std::optional<Database> database_;
  RowCounts written_;
};

}  // namespace unspool::store
