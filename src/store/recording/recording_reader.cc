#include "store/recording/recording_reader.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <string_view>
#include <utility>

#include "profile/builder.h"
#include "profile/duration_buckets.h"
#include "store/codes.h"
#include "store/recording/format_1.h"
#include "store/recording/schema.h"
#include "store/recording/table_reader.h"
#include "store/sqlite/database.h"
#include "store/sqlite/sqlite_header.h"
#include "support/failure.h"
#include "support/file.h"
#include "support/text.h"

namespace unspool::store {
namespace {

// The columns that format 2 has added. For format 1, constants or other columns are selected in their place.
struct AddedColumns {
  std::string of_frames = "kind, generation";
  std::string of_threads = "executable, command";
  std::string of_samples = "event, weight, labels";
};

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
  if (header.user_version() == 0) database.fail_as_damaged("it has no format version");
  return database;
}

std::optional<profile::Trace> read_trace(Database& database) {
  TableReader settings(database, "trace", "slower_than_ns, overhead_ns, has_times");
  if (!settings.next()) return std::nullopt;
  profile::Trace trace = {settings.amount(0), settings.amount(1), settings.number(2) != 0};
  for (TableReader rows(database, "traced", "id, name, calls, returned, left_by_tail_call, total_ns, longest_ns");
       rows.next_with_id(trace.functions.size());) {
    trace.functions.push_back(
        {std::string(rows.text(1)), rows.amount(2), rows.amount(3), rows.amount(4), rows.amount(5), rows.amount(6)});
  }
  for (TableReader rows(database, "histograms", "traced, from_ns, count"); rows.next();) {
    trace.functions[rows.id(0, trace.functions.size())].histogram[duration_bucket_of(rows.amount(1))] += rows.amount(2);
  }
  return trace;
}

profile::Run read_run(Database& database) {
  TableReader rows(database, "run", "target, engine, start_unix_ns, duration_ns, lost");
  rows.require(rows.next(), "no row");
  profile::Run run = {.target = std::string(rows.text(0)),
                      .engine = std::string(rows.text(1)),
                      .start_unix_ns = rows.number(2),
                      .duration_ns = rows.amount(3),
                      .lost = rows.amount(4)};
  for (TableReader notes(database, "notes", "text"); notes.next();) run.notes.emplace_back(notes.text(0));
  run.trace = read_trace(database);
  return run;
}

void read_memory_levels(Database& database, profile::Run& run) {
  for (TableReader rows(database, "memory", "time_us, blocks, mappings, resident"); rows.next();)
    run.memory.push_back(
        {rows.number_below(0, UINT64_MAX / 1000 + 1) * 1000, rows.amount(1), rows.amount(2), rows.amount(3)});
}

void read_events(Database& database, profile::Profile& profile) {
  std::vector<profile::Event>& events = profile.run.events = {};
  TableReader rows(database, "events", "id, name, kind, unit, period, frequency_hz");
  while (rows.next_with_id(events.size())) {
    events.push_back({std::string(rows.text(1)), rows.named<profile::Event::Kind>(2, event_kinds),
                      rows.named<profile::Unit>(3, units), rows.amount(4), rows.word(5)});
  }
  rows.require(std::ranges::count(events, profile::Unit::text, &profile::Event::unit) == 0, "a unit that is no number");
  rows.require(!events.empty() && events.size() - 1 <= UINT16_MAX, "no row, or too many");
}

void read_label_keys(Database& database, profile::Profile& profile) {
  for (TableReader rows(database, "label_keys", "id, name, unit"); rows.next_with_id(profile.label_keys.size());) {
    profile.label_keys.push_back({std::string(rows.text(1)), rows.named<profile::Unit>(2, units)});
    rows.require(profile.label_keys.size() <= UINT8_MAX, "too many rows");
  }
  for (TableReader rows(database, "strings", "id, text"); rows.next_with_id(profile.strings.size());)
    profile.strings.emplace_back(rows.text(1));
}

// The elements of a JSON array that has no spaces, with the commas between them.
std::string_view elements_of(const TableReader& rows, int column) {
  const std::string_view list = rows.text(column);
  rows.require(list.starts_with('[') && list.ends_with(']'), "a malformed list");
  return list.substr(1, list.size() - 2);
}

template <class Number>
bool parse_whole(std::string_view text, Number& number) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end();
}

void read_modules(Database& database, profile::Profile& profile) {
  for (TableReader rows(database, "modules", "id, kind, path, build_id"); rows.next_with_id(profile.modules.size());) {
    profile.modules.push_back(
        {rows.named<profile::ModuleKind>(1, module_kinds), std::string(rows.text(2)), std::string(rows.text(3))});
  }
  for (TableReader rows(database, "segments", "module, offset, size, address"); rows.next();) {
    profile.modules[rows.id(0, profile.modules.size())].segments.push_back(
        {rows.number(1), rows.number(2), rows.number(3)});
  }
}

void read_functions(Database& database, profile::Profile& profile) {
  for (TableReader rows(database, "files", "id, path"); rows.next_with_id(profile.files.size());) {
    profile.files.emplace_back(rows.text(1));
  }
  for (TableReader rows(database, "functions", "id, module, name, symbol, file, line");
       rows.next_with_id(profile.functions.size());) {
    profile.functions.push_back({rows.id(1, profile.modules.size()), std::string(rows.text(2)),
                                 std::string(rows.text(3)), rows.optional_id(4, profile.files.size()), rows.word(5)});
  }
}

void read_locations(Database& database, profile::Profile& profile) {
  std::vector<uint32_t> depths;
  for (TableReader rows(database, "places", "id, function, file, line, discriminator, inlined_at");
       rows.next_with_id(profile.locations.size());) {
    const profile::LocationId inlined_at = rows.optional_id(5, profile.locations.size());
    depths.push_back(inlined_at == profile::no_id ? 0 : depths[inlined_at] + 1);
    rows.require(depths.back() <= profile::deepest_inlining, "calls that are inlined too deeply");
    profile.locations.push_back({rows.id(1, profile.functions.size()), rows.optional_id(2, profile.files.size()),
                                 rows.word(3), rows.word(4), inlined_at});
  }
}

void read_frames(Database& database, profile::Profile& profile, const AddedColumns& added) {
  for (TableReader rows(database, "frames", "id, module, offset, function, place, " + added.of_frames);
       rows.next_with_id(profile.frames.size());) {
    const profile::ModuleId module = rows.id(1, profile.modules.size());
    const profile::Frame& frame = profile.frames.emplace_back(
        profile::Frame{module, rows.number(2), rows.optional_id(3, profile.functions.size()),
                       rows.optional_id(4, profile.locations.size()),
                       rows.is_null(5) ? profile::usual_frame_kind(profile.modules[module])
                                       : rows.named<profile::FrameKind>(5, frame_kinds),
                       rows.is_null(6) ? 0 : rows.word(6)});
    rows.require(frame.function != profile::no_id || frame.location == profile::no_id, "a place without a function");
  }
}

void read_stacks(Database& database, profile::Profile& profile) {
  TableReader rows(database, "branches", "first_stack, callers, frames, methods");
  while (rows.next_with_id(profile.stacks.size())) {
    profile::StackId callers = rows.optional_id(1, profile.stacks.size());
    std::string_view frames = elements_of(rows, 2);
    for (const char letter : rows.text(3)) {
      profile::FrameId frame = profile::no_id;
      rows.require(parse_whole(take_until(frames, ','), frame) && frame < profile.frames.size(), "an unknown frame");
      const auto code = static_cast<uint8_t>(letter - '0');
      rows.require(code < method_codes.size(), "an unknown method");
      profile.stacks.push_back({callers, frame, method_codes[code].method, method_codes[code].is_late});
      callers = static_cast<profile::StackId>(profile.stacks.size() - 1);
    }
    rows.require(frames.empty(), "a frame without a method");
  }
}

void read_threads(Database& database, profile::Profile& profile, const AddedColumns& added) {
  for (TableReader rows(database, "threads", "id, pid, tid, name, " + added.of_threads);
       rows.next_with_id(profile.threads.size());) {
    profile.threads.push_back(
        {rows.word(1), rows.word(2), std::string(rows.text(3)), std::string(rows.text(4)), std::string(rows.text(5))});
  }
}

void read_labels(const TableReader& rows, int column, profile::Profile& profile, profile::Sample& sample) {
  sample.first_label = static_cast<uint32_t>(profile.labels.size());
  std::string_view values = elements_of(rows, column);
  for (profile::LabelKeyId key = 0; !values.empty(); ++key) {
    const std::string_view text = take_until(values, ',');
    if (text == "null") continue;
    int64_t value = 0;
    rows.require(key < profile.label_keys.size() && parse_whole(text, value), "a malformed label");
    rows.require(
        profile.label_keys[key].unit != profile::Unit::text || static_cast<uint64_t>(value) < profile.strings.size(),
        "an unknown string");
    profile.labels.push_back({key, static_cast<uint64_t>(value)});
    ++sample.label_count;
  }
}

void read_samples(Database& database, profile::Profile& profile, const AddedColumns& added) {
  if (Statement size(database, "SELECT count(*) FROM samples"); size.query())
    profile.samples.reserve(size.integer(0).value_or(0));
  const std::string columns = "time_us, thread, stack, ending, count, " + added.of_samples;
  uint64_t total_weight = 0;
  TableReader::scan(database, "samples", columns, [&](const TableReader& rows) {
    profile::Sample sample = {.time_ns = rows.number_below(0, UINT64_MAX / 1000 + 1) * 1000,
                              .thread = rows.id(1, profile.threads.size()),
                              .stack = rows.optional_id(2, profile.stacks.size()),
                              .ending = static_cast<Ending>(rows.id(3, ending_count)),
                              .event = static_cast<profile::EventId>(rows.id(5, profile.run.events.size())),
                              .count = rows.number_below(4, uint64_t{1} << 40),
                              .weight = rows.amount(6)};
    total_weight += sample.weight;
    rows.require(total_weight <= INT64_MAX, "weights whose sum is out of range");
    rows.require(sample.count > 0 || sample.weight > 0, "a sample that counts for nothing");
    if (!rows.is_null(7)) read_labels(rows, 7, profile, sample);
    profile.samples.push_back(sample);
  });
}

}  // namespace

void read_samples_of(const std::string& path, profile::Profile& profile) {
  Database database = open_recording(path);
  database.execute("BEGIN");
  if (read_run(database).start_unix_ns != profile.run.start_unix_ns)
    throw Failure("cannot read '{}': another recording has taken its place", path);
  read_samples(database, profile, {});
}

profile::Profile read_recording(const std::string& path) {
  Database database = open_recording(path);
  database.execute("BEGIN");  // one view of all tables, even while a recorder appends to them
  profile::Profile profile = {.run = read_run(database)};
  const bool is_format_1 = format_of(database) == 1;
  const AddedColumns added = is_format_1 ? AddedColumns{"NULL, NULL", "'', ''", "0, count, NULL"} : AddedColumns();
  if (!is_format_1) {
    read_events(database, profile);
    read_label_keys(database, profile);
    read_memory_levels(database, profile.run);
  }
  read_modules(database, profile);
  read_functions(database, profile);
  read_locations(database, profile);
  read_frames(database, profile, added);
  read_stacks(database, profile);
  read_threads(database, profile, added);
  read_samples(database, profile, added);
  if (is_format_1) upgrade_from_format_1(database, profile);
  return profile;
}

}  // namespace unspool::store
