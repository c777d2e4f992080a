#include "store/recording/recording_writer.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <filesystem>

#include "profile/duration_buckets.h"
#include "store/recording/schema.h"
#include "store/sqlite/companion_files.h"
#include "support/failure.h"
#include "support/untrusted_path.h"

namespace unspool::store {
namespace {

// A recorder holds this lock on its recording, and an agent on its store. SQLite's own locks lie 1 GiB further on.
constexpr struct flock recorder_lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = 0, .l_len = 1};

bool is_being_recorded(const std::string& path) {
  const Descriptor file = open_regular_file(path);
  struct flock lock = recorder_lock;
  return file && fcntl(file.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

void require_unused(const std::string& path) {
  if (is_being_recorded(path))
    throw Failure("cannot write '{}': another unspool is recording to it; choose another path with -o", path);
}

std::optional<uint64_t> nullable(uint32_t id) {
  return id == profile::no_id ? std::nullopt : std::optional<uint64_t>(id);
}

void write_trace(Database& database, const profile::Trace& trace) {
  database.execute("DELETE FROM trace; DELETE FROM traced; DELETE FROM histograms");
  Statement(database, "INSERT INTO trace VALUES (?, ?, ?)")
      .run(trace.slower_than_ns, trace.overhead_ns, uint64_t{trace.has_times});
  Statement insert_function(database, "INSERT INTO traced VALUES (?, ?, ?, ?, ?, ?, ?)");
  Statement insert_bucket(database, "INSERT INTO histograms VALUES (?, ?, ?, ?)");
  for (size_t id = 0; id < trace.functions.size(); ++id) {
    const auto& [name, calls, returned, left_by_tail_call, total_ns, longest_ns, histogram] = trace.functions[id];
    insert_function.run(id, name, calls, returned, left_by_tail_call, total_ns, longest_ns);
    for (const auto& [bucket, count] : histogram) {
      insert_bucket.run(id, uint64_t{duration_bucket_start(bucket)}, uint64_t{duration_bucket_start(bucket + 1)},
                        count);
    }
  }
}

void write_run(Database& database, const profile::Run& run) {
  database.execute("DELETE FROM run; DELETE FROM notes");
  Statement(database, "INSERT INTO run VALUES (?, ?, ?, ?, ?, ?, ?)")
      .run(run.target, run.engine, run.event, run.frequency_hz, run.start_unix_ns, run.duration_ns, run.lost);
  Statement insert(database, "INSERT INTO notes VALUES (?, ?)");
  for (size_t id = 0; id < run.notes.size(); ++id) insert.run(id, run.notes[id]);
  if (run.trace) write_trace(database, *run.trace);
}

void create_schema(Database& database) {
  database.execute("BEGIN");
  database.execute(fmt::format("PRAGMA application_id = {}", schema::application_id).c_str());
  database.execute(fmt::format("PRAGMA user_version = {}", schema::version).c_str());
  database.execute(schema::tables);
  Statement method(database, "INSERT INTO methods VALUES (?, ?)");
  for (size_t id = 0; id < schema::methods.size(); ++id) method.run(id, schema::methods[id]);
  Statement ending(database, "INSERT INTO endings VALUES (?, ?)");
  for (size_t id = 0; id < schema::ending_count; ++id) ending.run(id, describe(static_cast<Ending>(id)));
  write_run(database, {});
  database.execute("COMMIT");
}

void append(Database& database, const std::vector<profile::Module>& modules, size_t id) {
  Statement insert(database, "INSERT INTO modules VALUES (?, ?, ?, ?)");
  Statement insert_segment(database, "INSERT INTO segments VALUES (?, ?, ?, ?)");
  for (; id < modules.size(); ++id) {
    const profile::Module& module = modules[id];
    insert.run(id, schema::module_kinds.at(static_cast<size_t>(module.kind)), module.path, module.build_id);
    for (const auto& [offset, size, address] : module.segments) insert_segment.run(id, offset, size, address);
  }
}

void append(Database& database, const std::vector<std::string>& files, size_t id) {
  Statement insert(database, "INSERT INTO files VALUES (?, ?)");
  for (; id < files.size(); ++id) insert.run(id, files[id]);
}

void append(Database& database, const std::vector<profile::Function>& functions, size_t id) {
  Statement insert(database, "INSERT INTO functions VALUES (?, ?, ?, ?, ?, ?)");
  for (; id < functions.size(); ++id) {
    const auto& [module, name, symbol, file, line] = functions[id];
    insert.run(id, module, name, symbol, nullable(file), line);
  }
}

void append(Database& database, const std::vector<profile::SourceLocation>& places, size_t id) {
  Statement insert(database, "INSERT INTO places VALUES (?, ?, ?, ?, ?, ?)");
  for (; id < places.size(); ++id) {
    const auto& [function, file, line, discriminator, inlined_at] = places[id];
    insert.run(id, function, nullable(file), line, discriminator, nullable(inlined_at));
  }
}

void append(Database& database, const std::vector<profile::Frame>& frames, size_t id) {
  Statement insert(database, "INSERT INTO frames VALUES (?, ?, ?, ?, ?)");
  for (; id < frames.size(); ++id) {
    const auto& [module, offset, function, place] = frames[id];
    insert.run(id, module, offset, nullable(function), nullable(place));
  }
}

void append(Database& database, const std::vector<profile::Stack>& stacks, size_t id) {
  Statement insert(database, "INSERT INTO branches VALUES (?, ?, ?, ?)");
  std::string frames;
  std::string methods;
  while (id < stacks.size()) {
    const size_t first = id;
    frames.clear();
    methods.clear();
    for (; id == first || (id < stacks.size() && stacks[id].callers == id - 1); ++id) {
      const fmt::format_int frame(stacks[id].frame);
      frames += id == first ? '[' : ',';
      frames.append(frame.data(), frame.size());
      methods += static_cast<char>('0' + static_cast<int>(stacks[id].method));
    }
    frames += ']';
    insert.run(first, nullable(stacks[first].callers), frames, methods);
  }
}

void append(Database& database, const std::vector<profile::Thread>& threads, size_t id) {
  Statement insert(database, "INSERT INTO threads VALUES (?, ?, ?, ?)");
  for (; id < threads.size(); ++id) insert.run(id, threads[id].pid, threads[id].tid, threads[id].name);
}

void append(Database& database, const std::vector<profile::Sample>& samples) {
  Statement insert(database, "INSERT INTO samples VALUES (?, ?, ?, ?, ?)");
  for (const profile::Sample& sample : samples) {
    insert.run(sample.time_ns / 1000, sample.thread, nullable(sample.stack), static_cast<uint64_t>(sample.ending),
               sample.count);
  }
}

void append(Database& database, const std::vector<profile::Call>& calls) {
  Statement insert(database, "INSERT INTO calls VALUES (?, ?, ?, ?)");
  // A sample's rowid counts from 1.
  for (const profile::Call& call : calls) insert.run(call.sample + 1, call.function, call.duration_ns, call.off_cpu_ns);
}

void append_names(Database& database, const profile::Profile& profile, const RowCounts& written) {
  append(database, profile.modules, written.modules);
  append(database, profile.files, written.files);
  append(database, profile.functions, written.functions);
  append(database, profile.locations, written.locations);
  append(database, profile.frames, written.frames);
}

}  // namespace

void require_finished(const std::string& path) {
  if (is_being_recorded(path)) throw Failure("cannot change '{}': unspool is still recording to it", path);
  if (const std::optional<Destination> destination = find_destination(path))
    require_no_foreign_companions(destination->path);
}

void replace_names(const std::string& path, const profile::Profile& profile) {
  require_finished(path);
  Database database(std::filesystem::canonical(path), Database::Access::write, path, nullptr);
  database.execute("PRAGMA synchronous = OFF");
  database.transact([&] {
    if (!Statement(database, "SELECT 1 FROM run WHERE start_unix_ns = ?").query(profile.run.start_unix_ns)) {
      throw Failure("cannot change '{}': another recording has taken its place", path);
    }
    database.execute(
        "DELETE FROM modules; DELETE FROM segments; DELETE FROM files; DELETE FROM functions; DELETE FROM places; "
        "DELETE FROM frames");
    append_names(database, profile, {});
  });
}

RecordingWriter::RecordingWriter(const std::string& path) : path_(path), file_(path) {
  require_unused(path);
  require_no_foreign_companions(file_.final_path());
  fcntl(file_.descriptor(), F_OFD_SETLK, &recorder_lock);
  open(file_.temporary_path());
  // A journal on the disk would be named after the temporary file.
  database_->execute("PRAGMA journal_mode = MEMORY");
  create_schema(*database_);
}

void RecordingWriter::open(const std::string& file) {
  database_.emplace(file, Database::Access::write, path_);
  database_->execute("PRAGMA synchronous = OFF; PRAGMA cache_size = 64");
}

void RecordingWriter::publish() {
  if (file_.published()) return;
  database_.reset();
  require_unused(path_);
  remove_companions(file_.final_path());
  file_.publish();
  open(file_.final_path());
  // A checkpoint after every commit keeps the main file whole, for whoever copies only that.
  if (database_->try_execute("PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 1; SELECT * FROM run")) return;
  // The file system has no shared mappings. Only an exclusive connection can leave WAL mode without them.
  database_.emplace(file_.final_path(), Database::Access::write, path_);
  database_->execute("PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = OFF; PRAGMA journal_mode = DELETE");
  open(file_.final_path());
}

void RecordingWriter::commit(profile::Profile& profile) {
  Database& database = database_.value();
  database.transact([&] {
    write_run(database, profile.run);
    append_names(database, profile, written_);
    append(database, profile.stacks, written_.stacks);
    append(database, profile.threads, written_.threads);
    append(database, profile.samples);
    append(database, profile.calls);
  });
  written_ = {profile.modules.size(), profile.files.size(),  profile.functions.size(), profile.locations.size(),
              profile.frames.size(),  profile.stacks.size(), profile.threads.size()};
  profile.samples.clear();
  profile.calls.clear();
}

void RecordingWriter::close() {
  if (!database_) return;
  const bool moved = database_->has_moved();
  // This fails while a reader is connected. The recording is then complete all the same, in WAL mode.
  if (!moved) database_->try_execute("PRAGMA journal_mode = DELETE");
  database_.reset();
  struct flock unlock = recorder_lock;
  unlock.l_type = F_UNLCK;
  fcntl(file_.descriptor(), F_OFD_SETLK, &unlock);
  if (moved) throw Failure("'{}' was moved or removed during the recording; choose another path with -o", path_);
}

}  // namespace unspool::store
