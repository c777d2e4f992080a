#include "store/recording/recording_writer.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <tuple>

#include "profile/builder.h"
#include "profile/duration_buckets.h"
#include "store/codes.h"
#include "store/recording/format_1.h"
#include "store/recording/schema.h"
#include "store/sqlite/companion_files.h"
#include "store/sqlite/insert_rows.h"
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

// Inserts the rows from `first` on. `columns` gives a tuple of a row's values after its id.
void append(Database& database, const char* table, const auto& rows, size_t first, const auto& columns) {
  insert_rows(database, table, first, rows.size(),
              [&](size_t id) { return std::tuple_cat(std::tuple(id), columns(rows[id])); });
}

void append(Database& database, const char* table, const std::vector<std::string>& texts, size_t first) {
  append(database, table, texts, first, [](std::string_view text) { return std::tuple(text); });
}

void write_trace(Database& database, const profile::Trace& trace) {
  database.execute("DELETE FROM trace; DELETE FROM traced; DELETE FROM histograms");
  insert_row(database, "trace", trace.slower_than_ns, trace.overhead_ns, uint64_t{trace.has_times});
  for (size_t id = 0; id < trace.functions.size(); ++id) {
    const auto& [name, calls, returned, left_by_tail_call, total_ns, longest_ns, histogram] = trace.functions[id];
    insert_row(database, "traced", id, name, calls, returned, left_by_tail_call, total_ns, longest_ns);
    for (const auto& [bucket, count] : histogram) {
      insert_row(database, "histograms", id, uint64_t{duration_bucket_start(bucket)},
                 uint64_t{duration_bucket_start(bucket + 1)}, count);
    }
  }
}

void write_run(Database& database, const profile::Run& run) {
  database.execute("DELETE FROM run; DELETE FROM events; DELETE FROM notes");
  insert_row(database, "run", run.target, run.engine, run.main_event().name, run.main_event().frequency_hz,
             run.start_unix_ns, run.duration_ns, run.lost);
  append(database, "events", run.events, 0, [](const profile::Event& row) {
    return std::tuple(row.name, name_in(event_kinds, row.kind), name_in(units, row.unit), row.period, row.frequency_hz);
  });
  append(database, "notes", run.notes, 0);
  if (run.trace) write_trace(database, *run.trace);
}

void create_schema(Database& database) {
  database.execute(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}; {}", schema::application_id,
                               schema::version, schema::tables)
                       .c_str());
  append(database, "methods", method_codes, 0, [](const MethodCode& code) {
    return std::tuple(code.name, method_codes[static_cast<size_t>(code.method)].name, uint64_t{code.is_late});
  });
  for (size_t id = 0; id < ending_count; ++id) insert_row(database, "endings", id, describe(static_cast<Ending>(id)));
  write_run(database, {});
}

void append_stacks(Database& database, const std::vector<profile::Stack>& stacks, size_t first) {
  std::vector<size_t> starts;  // of the branches
  for (size_t id = first; id < stacks.size(); ++id) {
    if (id == first || stacks[id].callers != id - 1) starts.push_back(id);
  }
  starts.push_back(stacks.size());
  insert_rows(database, "branches", 0, starts.size() - 1, [&](size_t branch) {
    fmt::memory_buffer frames;
    std::string methods;
    for (size_t id = starts[branch]; id < starts[branch + 1]; ++id) {
      const fmt::format_int frame(stacks[id].frame);
      frames.push_back(methods.empty() ? '[' : ',');
      frames.append(frame.data(), frame.data() + frame.size());
      methods += static_cast<char>('0' + method_code_of(stacks[id]));
    }
    frames.push_back(']');
    return std::tuple(starts[branch], nullable(stacks[starts[branch]].callers), to_string(frames), std::move(methods));
  });
}

// Nothing if there are none.
std::optional<std::string> list_labels(std::span<const profile::Label> labels) {
  if (labels.empty()) return std::nullopt;
  std::string list;
  const profile::LabelKeyId last = std::ranges::max(labels, {}, &profile::Label::key).key;
  for (profile::LabelKeyId key = 0; key <= last; ++key) {
    const auto label = std::ranges::find(labels, key, &profile::Label::key);
    list += key == 0 ? '[' : ',';
    list += label != labels.end() ? fmt::format_int(static_cast<int64_t>(label->value)).c_str() : "null";
  }
  return std::move(list) + ']';
}

void insert_samples(Database& database, const profile::Profile& profile, std::span<const profile::Sample> samples) {
  insert_rows(database, "samples", 0, samples.size(), [&](size_t index) {
    const profile::Sample& sample = samples[index];
    return std::tuple(sample.time_ns / 1000, sample.thread, nullable(sample.stack),
                      static_cast<uint64_t>(sample.ending), sample.count, sample.event, sample.weight,
                      list_labels(profile.labels_of(sample)));
  });
}

uint64_t last_sample_row(Database& database) {
  Statement last(database, "SELECT max(rowid) FROM samples");
  return last.query() ? last.integer(0).value_or(0) : 0;
}

void append_samples(Database& database, const profile::Profile& profile, const RowCounts& written) {
  append_stacks(database, profile.stacks, written.stacks);
  append(database, "threads", profile.threads, written.threads,
         [](const profile::Thread& row) { return std::tie(row.pid, row.tid, row.name, row.executable, row.command); });
  append(database, "label_keys", profile.label_keys, written.label_keys,
         [](const profile::LabelKey& row) { return std::tuple(row.name, name_in(units, row.unit)); });
  append(database, "strings", profile.strings, written.strings);
  insert_samples(database, profile, profile.samples);
}

void append_names(Database& database, const profile::Profile& profile, const RowCounts& written) {
  append(database, "modules", profile.modules, written.modules, [](const profile::Module& row) {
    return std::tuple(name_in(module_kinds, row.kind), row.path, row.build_id);
  });
  for (size_t id = written.modules; id < profile.modules.size(); ++id) {
    for (const auto& [offset, size, address] : profile.modules[id].segments)
      insert_row(database, "segments", id, offset, size, address);
  }
  append(database, "files", profile.files, written.files);
  append(database, "functions", profile.functions, written.functions, [](const profile::Function& row) {
    return std::tuple(row.module, std::string_view(row.name), std::string_view(row.symbol), nullable(row.file),
                      row.line);
  });
  append(database, "places", profile.locations, written.locations, [](const profile::SourceLocation& row) {
    return std::tuple(row.function, nullable(row.file), row.line, row.discriminator, nullable(row.inlined_at));
  });
  append(database, "frames", profile.frames, written.frames, [&](const profile::Frame& row) {
    const bool is_usual = row.kind == profile::usual_frame_kind(profile.modules[row.module]);
    return std::tuple(row.module, row.offset, nullable(row.function), nullable(row.location),
                      is_usual ? std::nullopt : std::optional(name_in(frame_kinds, row.kind)), row.generation);
  });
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
          "DELETE FROM branches; DELETE FROM threads; DELETE FROM label_keys; DELETE FROM strings; "
          "DELETE FROM samples");
      append_samples(database, profile, {});
    }
    database.execute(
        "DELETE FROM modules; DELETE FROM segments; DELETE FROM files; DELETE FROM functions; DELETE FROM places; "
        "DELETE FROM frames");
    append_names(database, profile, {});
  });
}

RecordingWriter::RecordingWriter(const std::string& path) : path_(path), file_(path, "-o", Readers::owner) {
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
  std::pair<uint64_t, uint64_t> provisional_rows = provisional_rows_;
  database.transact([&] {
    write_run(database, profile.run);
    for (const auto& [time_ns, blocks, mappings, resident] :
         std::span(profile.run.memory).subspan(written_.memory_levels))
      insert_row(database, "memory", time_ns / 1000, blocks, mappings, resident);
    append_names(database, profile, written_);
    if (profile.provisional) {
      Statement(database, "DELETE FROM samples WHERE rowid > ? AND rowid <= ?")
          .run(provisional_rows_.first, provisional_rows_.second);
    }
    append_samples(database, profile, written_);
    if (!profile.provisional) return;
    provisional_rows.first = last_sample_row(database);
    insert_samples(database, profile, *profile.provisional);
    provisional_rows.second = last_sample_row(database);
  });
  provisional_rows_ = provisional_rows;
  written_ = {profile.modules.size(), profile.files.size(),     profile.functions.size(), profile.locations.size(),
              profile.frames.size(),  profile.stacks.size(),    profile.threads.size(),   profile.label_keys.size(),
              profile.strings.size(), profile.run.memory.size()};
  profile.samples.clear();
  profile.provisional.reset();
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
