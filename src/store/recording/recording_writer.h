#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <utility>

#include "profile/profile.h"
#include "profile/sink.h"
#include "store/sqlite/database.h"
#include "support/staged_file.h"

namespace unspool::store {

struct RowCounts {
  size_t modules = 0;
  size_t files = 0;
  size_t functions = 0;
  size_t locations = 0;
  size_t frames = 0;
  size_t stacks = 0;
  size_t threads = 0;
  size_t label_keys = 0;
  size_t strings = 0;
  size_t memory_levels = 0;
};

// Throws Failure while a recorder is writing there, or if a change would replace some other file beside it.
void require_finished(const std::string& path);

// Gives a finished recording the names that its profile now has, all or nothing. The profile was read from it.
// A recording of an earlier format is upgraded.
void replace_names(const std::string& path, const profile::Profile& profile);

// Writes a growing profile to a recording.
//
// Between begin() and end() the database is in WAL mode: readers never block the recorder, and a killed recorder
// leaves nothing to roll back, which a reader without write access could not do. Nothing is synced to the disk.
class RecordingWriter final : public profile::Sink {
 public:
  // Creates the recording under a temporary name, which the destructor removes unless it was published.
  explicit RecordingWriter(const std::string& path);

  // Replaces whatever recording was at the path.
  void begin() override;

  // Appends the rows added since the last flush, rewrites the run and takes the samples, all or nothing.
  // A row is written once, so a frame keeps the name that it has now.
  void flush(profile::Profile& profile) override;

  // Leaves a single file, unless another program still has the recording open.
  void end() override;

 private:
  void open(const std::string& file);

  std::string path_;
  StagedFile file_;  // outlives database_: closing any descriptor of a file drops SQLite's locks on it
  std::optional<Database> database_;
  RowCounts written_;
  std::pair<uint64_t, uint64_t> provisional_rows_;  // of samples: the rowid before them, and their last
};

}  // namespace unspool::store
