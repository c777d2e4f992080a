#include "store/recording/recording_reader.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <utility>

#include "profile/duration_buckets.h"
#include "store/recording/schema.h"
#include "store/sqlite/database.h"
#include "store/sqlite/sqlite_header.h"
#include "support/failure.h"
#include "support/file.h"
#include "support/text.h"

namespace unspool::store {
namespace {

// A writer that is killed outside WAL mode leaves a journal, which only another writer can roll back. A journal can
// name other files for SQLite to delete, so another user's is left alone.
void undo_unfinished_change(const std::string& file, const std::string& path) {
  struct stat journal = {};
  if (lstat((file + "-journal").c_str(), &journal) != 0 || journal.st_uid != geteuid()) return;
  Database(file, Database::Access::write, path, nullptr).try_execute("PRAGMA schema_version");
}

Database open_recording(const std::string& path) {
  const SqliteHeader header(path);
  const auto foreign = [&](const char* cause) {
    return Failure("'{}' is not an unspool recording: {}; make one with 'unspool record'", path, cause);
  };
  if (header.is_empty()) throw foreign("it is empty");
  if (!header.is_sqlite()) throw foreign("it is not a SQLite database, nor a perf.data");
  if (!header.is_whole()) throw Failure("'{}' is damaged: it is cut short; copy it or record it again", path);
  if (header.application_id() != schema::application_id) throw foreign("it is another program's SQLite database");
  header.require_version(schema::version, path);

  const std::string file = std::filesystem::canonical(path);
  undo_unfinished_change(file, path);
  // For a killed recording that was copied without its log, SQLite would insist on creating a new one.
  const bool lost_its_log = SqliteHeader(path).is_in_wal_mode() && access((file + "-wal").c_str(), F_OK) != 0;
  Database database(file, lost_its_log ? Database::Access::read_alone : Database::Access::read, path);
  if (header.user_version() != schema::version) database.fail_as_damaged("it has no format version");
  return database;
}

// The rows of one table, in order, with checked access to their columns.
class Rows {
 public:
  Rows(Database& database, const char* table, std::string_view columns)
      : database_(database),
        table_(table),
        statement_(database, fmt::format("SELECT {}, rowid FROM {} ORDER BY rowid", columns, table).c_str()),
        rowid_column_(static_cast<int>(std::ranges::count(columns, ',')) + 1) {
    // Such a value need not be in the file, so the file's size would not bound the work.
    Statement computed(
        database,
        "SELECT 1 FROM pragma_table_xinfo(?) WHERE (hidden OR dflt_value NOT NULL) AND instr(?, lower(name))");
    require(!computed.query(std::string_view(table), columns), "a computed column");
  }

  // SQLite does not notice a page that stands in the place of another, and would give its rows twice.
  bool next() {
    if (!statement_.next_row()) return false;
    const auto rowid = static_cast<int64_t>(number(rowid_column_));
    require(rowid > std::exchange(rowid_, rowid), "rows out of order");
    return true;
  }

  uint64_t rowid() const { return rowid_; }

  // For tables whose first column is an id: ids must have no gaps.
  bool next_with_id(size_t id) {
    if (!next()) return false;
    require(number(0) == id, "a missing row");
    return true;
  }

  void require(bool condition, const char* fault) const {
    if (!condition) database_.fail_as_damaged(fmt::format("table '{}' has {}", table_, fault));
  }

  std::string_view text(int column) const { return statement_.text(column); }

  uint64_t number(int column) const {
    const std::optional<int64_t> value = statement_.integer(column);
    require(value.has_value(), "a value that is not an integer");
    return value.value_or(0);
  }

  uint64_t number_below(int column, uint64_t limit) const {
    const uint64_t value = number(column);
    require(value < limit, "a value out of range");
    return value;
  }

  uint64_t amount(int column) const { return number_below(column, INT64_MAX); }

  std::optional<uint64_t> optional_amount(int column) const {
    return statement_.is_null(column) ? std::nullopt : std::optional(amount(column));
  }

  uint32_t word(int column) const { return static_cast<uint32_t>(number_below(column, uint64_t{1} << 32)); }
  uint32_t id(int column, size_t count) const { return static_cast<uint32_t>(number_below(column, count)); }
  uint32_t optional_id(int column, size_t count) const {
    return statement_.is_null(column) ? profile::no_id : id(column, count);
  }

 private:
  Database& database_;
  const char* table_;
  Statement statement_;
  int rowid_column_;
  int64_t rowid_ = -1;
};

std::optional<profile::Trace> read_trace(Database& database) {
  Rows settings(database, "trace", "slower_than_ns, overhead_ns, has_times");
  if (!settings.next()) return std::nullopt;
  profile::Trace trace = {settings.amount(0), settings.amount(1), settings.number(2) != 0};
  for (Rows rows(database, "traced", "id, name, calls, returned, left_by_tail_call, total_ns, longest_ns");
       rows.next_with_id(trace.functions.size());) {
    trace.functions.push_back(
        {std::string(rows.text(1)), rows.amount(2), rows.amount(3), rows.amount(4), rows.amount(5), rows.amount(6)});
  }
  for (Rows rows(database, "histograms", "traced, from_ns, count"); rows.next();) {
    trace.functions[rows.id(0, trace.functions.size())].histogram[duration_bucket_of(rows.amount(1))] += rows.amount(2);
  }
  return trace;
}

profile::Run read_run(Database& database) {
  Rows rows(database, "run", "target, engine, event, frequency_hz, start_unix_ns, duration_ns, lost");
  rows.require(rows.next(), "no row");
  profile::Run run = {.target = std::string(rows.text(0)),
                      .engine = std::string(rows.text(1)),
                      .event = std::string(rows.text(2)),
                      .frequency_hz = rows.word(3),
                      .start_unix_ns = rows.number(4),
                      .duration_ns = rows.amount(5),
                      .lost = rows.amount(6)};
  for (Rows notes(database, "notes", "text"); notes.next();) run.notes.emplace_back(notes.text(0));
  run.trace = read_trace(database);
  return run;
}

void read_modules(Database& database, profile::Profile& profile) {
  for (Rows rows(database, "modules", "id, kind, path, build_id"); rows.next_with_id(profile.modules.size());) {
    const size_t kind = std::ranges::find(schema::module_kinds, rows.text(1)) - schema::module_kinds.begin();
    rows.require(kind < schema::module_kinds.size(), "an unknown kind");
    profile.modules.push_back(
        {static_cast<profile::ModuleKind>(kind), std::string(rows.text(2)), std::string(rows.text(3))});
  }
  for (Rows rows(database, "segments", "module, offset, size, address"); rows.next();) {
    profile.modules[rows.id(0, profile.modules.size())].segments.push_back(
        {rows.number(1), rows.number(2), rows.number(3)});
  }
}

void read_functions(Database& database, profile::Profile& profile) {
  for (Rows rows(database, "files", "id, path"); rows.next_with_id(profile.files.size());) {
    profile.files.emplace_back(rows.text(1));
  }
  for (Rows rows(database, "functions", "id, module, name, symbol, file, line");
       rows.next_with_id(profile.functions.size());) {
    profile.functions.push_back({rows.id(1, profile.modules.size()), std::string(rows.text(2)),
                                 std::string(rows.text(3)), rows.optional_id(4, profile.files.size()), rows.word(5)});
  }
}

void read_locations(Database& database, profile::Profile& profile) {
  std::vector<uint32_t> depths;
  for (Rows rows(database, "places", "id, function, file, line, discriminator, inlined_at");
       rows.next_with_id(profile.locations.size());) {
    const profile::LocationId inlined_at = rows.optional_id(5, profile.locations.size());
    depths.push_back(inlined_at == profile::no_id ? 0 : depths[inlined_at] + 1);
    rows.require(depths.back() <= profile::deepest_inlining, "calls that are inlined too deeply");
    profile.locations.push_back({rows.id(1, profile.functions.size()), rows.optional_id(2, profile.files.size()),
                              rows.word(3), rows.word(4), inlined_at});
  }
}

void read_frames(Database& database, profile::Profile& profile) {
  for (Rows rows(database, "frames", "id, module, offset, function, place");
       rows.next_with_id(profile.frames.size());) {
    profile.frames.push_back({rows.id(1, profile.modules.size()), rows.number(2),
                              rows.optional_id(3, profile.functions.size()),
                              rows.optional_id(4, profile.locations.size())});
    const profile::Frame& frame = profile.frames.back();
    rows.require(frame.function != profile::no_id || frame.location == profile::no_id, "a place without a function");
  }
}

void read_stacks(Database& database, profile::Profile& profile) {
  Rows rows(database, "branches", "first_stack, callers, frames, methods");
  while (rows.next_with_id(profile.stacks.size())) {
    profile::StackId callers = rows.optional_id(1, profile.stacks.size());
    std::string_view frames = rows.text(2);
    rows.require(frames.starts_with('[') && frames.ends_with(']'), "a malformed list of frames");
    frames = frames.substr(1, frames.size() - 2);
    for (const char digit : rows.text(3)) {
      const std::string_view number = take_until(frames, ',');
      profile::FrameId frame = profile::no_id;
      const char* end = std::from_chars(number.begin(), number.end(), frame).ptr;
      rows.require(end == number.end() && frame < profile.frames.size(), "an unknown frame");
      const auto method = static_cast<uint8_t>(digit - '0');
      rows.require(method < schema::methods.size(), "an unknown method");
      profile.stacks.push_back({callers, frame, static_cast<Method>(method)});
      callers = static_cast<profile::StackId>(profile.stacks.size() - 1);
    }
    rows.require(frames.empty(), "a frame without a method");
  }
}

void read_threads(Database& database, profile::Profile& profile) {
  for (Rows rows(database, "threads", "id, pid, tid, name"); rows.next_with_id(profile.threads.size());) {
    profile.threads.push_back({rows.word(1), rows.word(2), std::string(rows.text(3))});
  }
}

void read_samples(Database& database, profile::Profile& profile) {
  for (Rows rows(database, "samples", "time_us, thread, stack, ending, count"); rows.next();) {
    profile.samples.push_back({.time_ns = rows.number_below(0, UINT64_MAX / 1000 + 1) * 1000,
                               .thread = rows.id(1, profile.threads.size()),
                               .stack = rows.optional_id(2, profile.stacks.size()),
                               .ending = static_cast<Ending>(rows.id(3, schema::ending_count)),
                               .count = rows.number_below(4, uint64_t{1} << 40)});
    rows.require(profile.samples.back().count > 0, "a sample that counts for nothing");
    rows.require(!profile.run.trace || rows.rowid() == profile.samples.size(), "a missing row");  // calls go by rowid
  }
}

void read_calls(Database& database, profile::Profile& profile) {
  const size_t function_count = profile.run.trace ? profile.run.trace->functions.size() : 0;
  for (Rows rows(database, "calls", "sample - 1, traced, duration_ns, off_cpu_ns"); rows.next();) {
    profile.calls.push_back({rows.number_below(0, profile.samples.size()), rows.id(1, function_count),
                             rows.optional_amount(2), rows.optional_amount(3)});
  }
}

}  // namespace

profile::Profile read_recording(const std::string& path) {
  Database database = open_recording(path);
  database.execute("BEGIN");  // one view of all tables, even while a recorder appends to them
  profile::Profile profile = {.run = read_run(database)};
  read_modules(database, profile);
  read_functions(database, profile);
  read_locations(database, profile);
  read_frames(database, profile);
  read_stacks(database, profile);
  read_threads(database, profile);
  read_samples(database, profile);
  read_calls(database, profile);
  return profile;
}

}  // namespace unspool::store
