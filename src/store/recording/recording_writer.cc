#include "store/recording/recording_writer.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "profile/duration_buckets.h"
#include "store/codes.h"
#include "store/recording/format_1.h"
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

std::string_view name_in(const auto& names, auto enumerator) { return names.at(static_cast<size_t>(enumerator)); }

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
  database.execute("DELETE FROM run; DELETE FROM events; DELETE FROM notes");
  Statement(database, "INSERT INTO run VALUES (?, ?, ?, ?, ?, ?, ?)")
      .run(run.target, run.engine, run.main_event().name, run.main_event().frequency_hz, run.start_unix_ns,
           run.duration_ns, run.lost);
  Statement insert_event(database, "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)");
  for (size_t id = 0; id < run.events.size(); ++id) {
    const auto& [name, kind, unit, period, frequency_hz] = run.events[id];
    insert_event.run(id, name, name_in(event_kinds, kind), name_in(units, unit), period, frequency_hz);
  }
  Statement insert(database, "INSERT INTO notes VALUES (?, ?)");
  for (size_t id = 0; id < run.notes.size(); ++id) insert.run(id, run.notes[id]);
  if (run.trace) write_trace(database, *run.trace);
}

void create_schema(Database& database) {
  database.execute(fmt::format("PRAGMA application_id = {}", schema::application_id).c_str());
  database.execute(fmt::format("PRAGMA user_version = {}", schema::version).c_str());
  database.execute(schema::tables);
  Statement method(database, "INSERT INTO methods VALUES (?, ?, ?, ?)");
  for (size_t id = 0; id < method_codes.size(); ++id) {
    const MethodCode& code = method_codes[id];
    method.run(id, code.name, method_codes[static_cast<size_t>(code.method)].name, uint64_t{code.is_late});
  }
  Statement ending(database, "INSERT INTO endings VALUES (?, ?)");
  for (size_t id = 0; id < ending_count; ++id) ending.run(id, describe(static_cast<Ending>(id)));
  write_run(database, {});
}

void append(Database& database, const std::vector<profile::Module>& modules, size_t id) {
  Statement insert(database, "INSERT INTO modules VALUES (?, ?, ?, ?)");
  Statement insert_segment(database, "INSERT INTO segments VALUES (?, ?, ?, ?)");
  for (; id < modules.size(); ++id) {
    const profile::Module& module = modules[id];
    insert.run(id, name_in(module_kinds, module.kind), module.path, module.build_id);
    for (const auto& [offset, size, address] : module.segments) insert_segment.run(id, offset, size, address);
  }
}

void append(Database& database, const char* table, const std::vector<std::string>& texts, size_t id) {
  Statement insert(database, fmt::format("INSERT INTO {} VALUES (?, ?)", table).c_str());
  for (; id < texts.size(); ++id) insert.run(id, texts[id]);
}

void append(Database& database, const std::vector<profile::LabelKey>& keys, size_t id) {
  Statement insert(database, "INSERT INTO label_keys VALUES (?, ?, ?)");
  for (; id < keys.size(); ++id) insert.run(id, keys[id].name, name_in(units, keys[id].unit));
}

void append(Database& database, const std::vector<profile::Function>& functions, size_t id) {
  Statement insert(database, "INSERT INTO functions VALUES (?, ?, ?, ?, ?, ?)");
  for (; id < functions.size(); ++id) {
    const auto& [module, name, symbol, file, line] = functions[id];
    insert.run(id, module, name, symbol, nullable(file), line);
  }
}

void append(Database& database, const std::vector<profile::SourceLocation>& locations, size_t id) {
  Statement insert(database, "INSERT INTO places VALUES (?, ?, ?, ?, ?, ?)");
  for (; id < locations.size(); ++id) {
    const auto& [function, file, line, discriminator, inlined_at] = locations[id];
    insert.run(id, function, nullable(file), line, discriminator, nullable(inlined_at));
  }
}

void append(Database& database, const std::vector<profile::Frame>& frames, size_t id) {
  Statement insert(database, "INSERT INTO frames VALUES (?, ?, ?, ?, ?, ?, ?)");
  for (; id < frames.size(); ++id) {
    const auto& [module, offset, function, location, kind, generation] = frames[id];
    insert.run(id, module, offset, nullable(function), nullable(location), name_in(frame_kinds, kind), generation);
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
      methods += static_cast<char>('0' + method_code_of(stacks[id]));
    }
    frames += ']';
    insert.run(first, nullable(stacks[first].callers), frames, methods);
  }
}

void append(Database& database, const std::vector<profile::Thread>& threads, size_t id) {
  Statement insert(database, "INSERT INTO threads VALUES (?, ?, ?, ?, ?)");
  for (; id < threads.size(); ++id)
    insert.run(id, threads[id].pid, threads[id].tid, threads[id].name, threads[id].executable);
}

// Empty if there are none.
void write_labels(std::span<const profile::Label> labels, std::string& list) {
  list.clear();
  if (labels.empty()) return;
  const profile::LabelKeyId last = std::ranges::max(labels, {}, &profile::Label::key).key;
  for (profile::LabelKeyId key = 0; key <= last; ++key) {
    const auto label = std::ranges::find(labels, key, &profile::Label::key);
    list += key == 0 ? '[' : ',';
    list += label != labels.end() ? fmt::format_int(static_cast<int64_t>(label->value)).c_str() : "null";
  }
  list += ']';
}

void append_samples(Database& database, const profile::Profile& profile, const RowCounts& written) {
  append(database, profile.stacks, written.stacks);
  append(database, profile.threads, written.threads);
  append(database, profile.label_keys, written.label_keys);
  append(database, "strings", profile.strings, written.strings);
  Statement insert(database, "INSERT INTO samples VALUES (?, ?, ?, ?, ?, ?, ?, nullif(?, ''))");
  std::string labels;
  for (const profile::Sample& sample : profile.samples) {
    write_labels(profile.labels_of(sample), labels);
    insert.run(sample.time_ns / 1000, sample.thread, nullable(sample.stack), static_cast<uint64_t>(sample.ending),
               sample.count, sample.event, sample.weight, labels);
  }
}

void append_names(Database& database, const profile::Profile& profile, const RowCounts& written) {
  append(database, profile.modules, written.modules);
  append(database, "files", profile.files, written.files);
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
    const bool is_format_1 = format_of(database) == 1;
    if (is_format_1) {
      drop_format_1(database);
      create_schema(database);
      write_run(database, profile.run);
    }
    // Naming changes samples only where it splits a frame into generations.
    if (is_format_1 ||
        std::ranges::any_of(profile.frames, [](const profile::Frame& frame) { return frame.generation != 0; })) {
      database.execute(
          "DELETE FROM branches; DELETE FROM threads; DELETE FROM label_keys; DELETE FROM strings; DELETE FROM "
          "samples");
      append_samples(database, profile, {});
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
  database_->transact([this] { create_schema(*database_); });
}

void RecordingWriter::open(const std::string& file) {
  database_.emplace(file, Database::Access::write, path_);
  database_->execute("PRAGMA synchronous = OFF; PRAGMA cache_size = 64");
}

void RecordingWriter::begin() {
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

void RecordingWriter::flush(profile::Profile& profile) {
  Database& database = database_.value();
  database.transact([&] {
    write_run(database, profile.run);
    append_names(database, profile, written_);
    append_samples(database, profile, written_);
  });
  written_ = {profile.modules.size(),   profile.files.size(),      profile.functions.size(),
              profile.locations.size(), profile.frames.size(),     profile.stacks.size(),
              profile.threads.size(),   profile.label_keys.size(), profile.strings.size()};
  profile.samples.clear();
  profile.labels.clear();
}

void RecordingWriter::end() {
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
