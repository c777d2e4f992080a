#include <fcntl.h>
#include <gmock/gmock.h>
#include <sqlite3.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <random>
#include <sstream>

#include "harness/files.h"
#include "profile/builder.h"
#include "store/recording/recording_reader.h"
#include "store/recording/recording_writer.h"
#include "support/failure.h"

namespace unspool::store {
namespace {

namespace fs = std::filesystem;
using namespace profile;
using testing::ElementsAre;
using testing::ExitedWithCode;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr uid_t nobody = 65534;

template <class Action>
std::string failure_of(Action action) {
  try {
    action();
  } catch (const Failure& failure) {
    return failure.what();
  }
  return "no failure";
}

// Ends a death test's child, with status 0 if `check` holds for a user whom permissions bind.
template <class Check>
void exit_with_unprivileged(Check check) {
  if (geteuid() == 0 && (setgid(nobody) != 0 || setuid(nobody) != 0)) _exit(2);
  _exit(check() ? 0 : 1);
}

std::string dump(const Profile& profile) {
  const Run& run = profile.run;
  std::string text;
  const auto add = [&](const auto&... values) { text += (fmt::format("{} ", values) + ...) + "\n"; };
  add(run.target, run.engine, run.start_unix_ns, run.duration_ns, run.lost);
  for (const auto& [name, kind, unit, period, rate] : run.events) add(name, int(kind), int(unit), period, rate);
  for (const std::string& note : run.notes) add(note);
  for (const auto& [kind, path, id, segments] : profile.modules) {
    add(int(kind), path, id);
    for (const auto& [offset, size, address] : segments) add(offset, size, address);
  }
  for (const std::string& file : profile.files) add(file);
  for (const auto& [module, name, symbol, file, line] : profile.functions) add(module, name, symbol, file, line);
  for (const auto& [function, file, line, copy, site] : profile.locations) add(function, file, line, copy, site);
  for (const auto& [module, at, function, place, kind, generation] : profile.frames)
    add(module, at, function, place, int(kind), generation);
  for (const auto& [callers, frame, method, is_late] : profile.stacks) add(callers, frame, int(method), is_late);
  for (const auto& [pid, tid, name, executable, command, group] : profile.threads)
    add(pid, tid, name, executable, command);
  for (const Sample& sample : profile.samples) {
    add(sample.time_ns, sample.thread, sample.stack, int(sample.ending), sample.event, sample.count, sample.weight);
    for (const auto& [key, value] : profile.labels_of(sample)) {
      const auto& [name, unit] = profile.label_keys[key];
      add(name, int(unit), unit == Unit::text ? profile.strings[value] : std::to_string(value));
    }
  }
  return text;
}

class Recording : public testing::Test {
 protected:
  Recording() {
    profile.run = {.target = "sh -c 'x'",
                   .engine = "perf",
                   .events = {Event::cpu_time("cpu-clock", 999)},
                   .start_unix_ns = 1'700'000'000'000'000'000,
                   .duration_ns = 5000,
                   .lost = 3,
                   .notes = {"One.", "Two."}};
    builder.module({ModuleKind::file, "/bin/sh", "abcd", {{0x1000, 0x200, 0x401000}}});
    builder.module({ModuleKind::kernel, "[kernel]", ""});
    add_sample({"main", "work"});
  }

  void add_sample(const std::vector<std::string>& names) {
    StackId stack = no_id;
    for (const std::string& name : names) {
      const FunctionId function = builder.function(0, name);
      const FrameId frame = builder.frame(0, 0x1000 + function);
      profile.frames[frame].function = function;
      stack = builder.stack({stack, frame, &name == &names.back() ? Method::context : Method::dwarf});
    }
    profile.samples.push_back({.time_ns = profile.stacks.size() * 1000,
                               .thread = builder.thread({7, 8, "sh", "/bin/sh", "sh -c true"}),
                               .stack = stack,
                               .weight = 1'001'001});
  }

  void record() {
    Profile copy = profile;
    RecordingWriter writer(path);
    writer.begin();
    writer.flush(copy);
    writer.end();
  }

  void record_and_die() {
    RecordingWriter writer(path);
    writer.begin();
    writer.flush(profile);
    (void)raise(SIGKILL);
  }

  // One line for each row, or the error.
  std::string sql(const std::string& statements) const {
    sqlite3* database = nullptr;
    sqlite3_open(path.c_str(), &database);
    std::string text;
    const auto keep = [](void* out, int count, char** values, char**) {
      for (int i = 0; i < count; ++i) {
        *static_cast<std::string*>(out) += fmt::format("{}{}", values[i] ? values[i] : "-", i + 1 < count ? '|' : '\n');
      }
      return 0;
    };
    if (sqlite3_exec(database, statements.c_str(), keep, &text, nullptr) != SQLITE_OK) text = sqlite3_errmsg(database);
    sqlite3_close(database);
    return text;
  }

  std::vector<std::string> files() const {
    std::vector<std::string> names;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder.path())) {
      names.push_back(entry.path().filename());
    }
    return names;
  }

  static std::string read_failure(const std::string& file) {
    return failure_of([&] { read_recording(file); });
  }
  static std::string write_failure(const std::string& file) {
    return failure_of([&] { RecordingWriter writer(file); });
  }

  test::TempFolder folder;
  std::string path = folder / "a?b#%41.db";
  Builder builder;
  Profile& profile = builder.profile();
};

TEST_F(Recording, ReadsBackEveryCommitAndLeavesOneFile) {
  RecordingWriter writer(path);
  const Sample first = profile.samples[0];
  writer.flush(profile);
  EXPECT_THAT(profile.samples, IsEmpty());
  writer.begin();
  add_sample({"main", std::string("\xff\0\n'", 4), ""});
  const StackId in_kernel = builder.stack({1, builder.frame(1, 0xffffffff81000000), Method::kernel});
  profile.samples.push_back({9000, builder.thread({7, 8, ""}), in_kernel, Ending::stack_unreadable});
  profile.samples.push_back({10000, 0, no_id, Ending::unsupported});
  profile.run.notes = {"Three."};
  Profile expected = profile;
  expected.samples.insert(expected.samples.begin(), first);
  writer.flush(profile);
  writer.end();

  EXPECT_EQ(dump(read_recording(path)), dump(expected));
  EXPECT_THAT(files(), ElementsAre("a?b#%41.db"));
  EXPECT_EQ(sql("PRAGMA journal_mode; PRAGMA user_version; PRAGMA integrity_check"), "delete\n2\nok\n");
}

TEST_F(Recording, KeepsEventsWeightsAndLabelsOverSeveralFlushes) {
  profile.run.events.push_back(Event::off_cpu(999));
  profile.run.events.push_back({"heap", Event::Kind::other, Unit::bytes, 0});
  Builder whole(profile);
  RecordingWriter writer(path);
  writer.begin();
  for (Builder* each : {&builder, &whole}) {
    each->add_sample({.event = 1, .count = 3, .weight = 3'003'003},
                     std::array{each->label("lock", Unit::count, UINT64_MAX)});
    each->add_sample({.event = 2, .weight = uint64_t{1} << 50}, std::array{each->label("route", "/a")});
    if (each == &builder) writer.flush(profile);
    each->add_sample({.count = 0, .weight = 7},
                     std::array{each->label("lock", Unit::count, 0), each->label("route", ""),
                                each->label("size", Unit::bytes, 16)});
  }
  writer.flush(profile);
  writer.end();
  EXPECT_EQ(dump(read_recording(path)), dump(whole.profile()));
  EXPECT_EQ(sql("SELECT * FROM labels"), "2|lock|-1\n3|route|/a\n4|lock|0\n4|route|\n4|size|16\n");
  EXPECT_EQ(
      sql("SELECT name, kind, unit, sum(weight) FROM samples JOIN events ON id = event GROUP BY id"),
      "cpu-clock|cpu time|nanoseconds|1001008\noff-cpu|wait|nanoseconds|3003003\nheap|other|bytes|1125899906842624\n");
  EXPECT_EQ(sql("SELECT * FROM calls"), "");
}

TEST_F(Recording, ShowsTracedCallsInAView) {
  builder.add_sample({}, std::array{builder.label(traced_label, 0), builder.label(duration_label, 900),
                                    builder.label(off_cpu_label, 0)});
  builder.add_sample({}, std::array{builder.label(traced_label, 1)});
  builder.add_sample({}, std::array{builder.label(traced_label, 2), builder.label(duration_label, 5)});
  record();
  EXPECT_EQ(sql("SELECT * FROM calls"), "2|0|900|0\n3|1|-|-\n4|2|5|-\n");
}

TEST_F(Recording, KeepsHowAFrameWasFoundAndThatItWasReadLate) {
  for (const Method method :
       {Method::dwarf, Method::sframe, Method::code, Method::frame_pointer, Method::signal_frame}) {
    for (const bool is_late : {false, true}) builder.stack({1, 0, method, is_late});
  }
  record();
  EXPECT_EQ(dump(read_recording(path)), dump(profile));
  EXPECT_EQ(sql("SELECT found_by FROM stacks JOIN methods ON methods.id = method WHERE is_late ORDER BY stacks.id"),
            "dwarf\nsframe\ncode\nframe pointer\nsignal frame\n");
}

// Naming may split a frame into generations, which changes stacks and samples.
TEST_F(Recording, KeepsKindsAndGenerationsOfFrames) {
  const ModuleId generated = builder.module({ModuleKind::anonymous, generated_code_path});
  builder.add_sample({.stack = builder.stack({no_id, builder.frame(generated, 0x7000)})},
                     std::array{builder.label("route", "/a")});
  record();
  EXPECT_EQ(dump(read_recording(path)), dump(profile));

  const FrameId later = builder.frame(generated, 0x7000, 5);
  profile.frames[later].kind = FrameKind::java;
  profile.samples.back().stack = builder.stack({no_id, later});
  replace_names(path, profile);
  EXPECT_EQ(dump(read_recording(path)), dump(profile));
  EXPECT_EQ(sql("SELECT kind, generation FROM frames WHERE offset = 0x7000"), "-|0\njava|5\n");
}

TEST_F(Recording, TakesNewNamesOnlyOnceItIsFinished) {
  record();
  const FileId file = builder.file("/src/\xff.c");
  const LocationId site = builder.location({0, file, 12});
  profile.frames[0].location = builder.location({builder.function({0, "f()", "_Z1fv", file, 3}), file, 4, 2, site});
  replace_names(path, profile);
  EXPECT_EQ(dump(read_recording(path)), dump(profile));

  RecordingWriter writer(path);
  writer.begin();
  EXPECT_THAT(failure_of([&] { replace_names(path, profile); }), HasSubstr("still recording"));
  writer.end();
  EXPECT_THAT(failure_of([&] { replace_names(path, profile); }), HasSubstr("another recording has taken its place"));
}

TEST_F(Recording, AnswersTheQueriesInItsDocumentation) {
  add_sample({"main", "work", "leaf"});
  add_sample({"main", "work", "leaf"});
  record();
  EXPECT_EQ(sql("SELECT * FROM stacks"), "0|-|0|0\n1|0|1|4\n2|0|1|0\n3|2|2|4\n");

  EXPECT_EQ(sql(test::contents_of(test::source_path("tests/store/released/manual-1.sql"))),
            "leaf|2\nwork|1\nmain|3\nwork|3\nleaf|2\n");

  profile.samples[0].weight = 5'000'000;
  profile.run.events.push_back({"page-faults"});
  builder.add_sample({.stack = 0, .event = 1, .weight = 9}, std::array{builder.label(cgroup_label, 12)});
  record();
  const std::string page = test::contents_of(test::source_path("docs/recording.md"));
  const size_t start = page.find("```sql") + 6;
  EXPECT_EQ(sql(page.substr(start, page.find("```", start) - start)),
            "cpu-clock|nanoseconds|3|7002002\npage-faults|count|1|9\n"
            "work|5000000\nleaf|2002002\n"
            "main|7002002\nwork|7002002\nleaf|2002002\n"
            "page-faults|12|9\n");
}

TEST_F(Recording, HasEveryColumnInItsDocumentation) {
  record();
  const std::string page = test::contents_of(test::source_path("docs/recording.md"));
  std::istringstream rows(
      sql("SELECT '| `' || name || '` | ' || (SELECT group_concat('`' || name || '`', ', ') FROM "
          "pragma_table_info(s.name)) || ' |' FROM sqlite_schema AS s"));
  int count = 0;
  for (std::string row; std::getline(rows, row); ++count) EXPECT_THAT(page, HasSubstr(row));
  EXPECT_EQ(count, 23);
}

TEST_F(Recording, AnEarlierOneSurvivesARunThatNeverStarts) {
  record();
  const std::string earlier = test::contents_of(path);
  RecordingWriter(path).flush(profile);
  EXPECT_EQ(test::contents_of(path), earlier);
  EXPECT_EQ(files().size(), 1U);
}

TEST_F(Recording, SurvivesAKillEvenForAReaderWhoCannotWrite) {
  EXPECT_EXIT(record_and_die(), testing::KilledBySignal(SIGKILL), "");
  const std::string copy = folder.copy(path, "without-its-log.db");
  for (const std::string& name : files()) chmod((folder / name).c_str(), 0444);
  chmod(folder.path().c_str(), 0555);
  for (const std::string& file : {path, copy}) {
    EXPECT_EXIT(exit_with_unprivileged([&] { return dump(read_recording(file)) == dump(profile); }), ExitedWithCode(0),
                "");
  }
  chmod(folder.path().c_str(), 0700);
}

TEST_F(Recording, IgnoresTheLogOfAKilledPredecessor) {
  EXPECT_EXIT(record_and_die(), testing::KilledBySignal(SIGKILL), "");
  ASSERT_GT(fs::file_size(path + "-wal"), 0U);
  RecordingWriter writer(path);
  writer.begin();
  writer.end();
  EXPECT_THAT(read_recording(path).samples, IsEmpty());
  EXPECT_EQ(files().size(), 1U);
}

TEST_F(Recording, CanBeReadButNotReplacedWhileItGrows) {
  RecordingWriter writer(path);
  writer.begin();
  writer.flush(profile);
  EXPECT_EQ(read_recording(path).samples.size(), 1U);
  EXPECT_THAT(write_failure(path), HasSubstr("another unspool is recording"));
  writer.end();
  EXPECT_EQ(write_failure(path), "no failure");
}

TEST_F(Recording, LeaksNoDescriptorToChildren) {
  RecordingWriter writer(path);
  writer.begin();
  writer.flush(profile);
  int checked = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc/self/fd")) {
    if (fs::read_symlink(entry).parent_path() != fs::canonical(folder.path())) continue;
    EXPECT_EQ(fcntl(std::stoi(entry.path().filename()), F_GETFD), FD_CLOEXEC);
    ++checked;
  }
  EXPECT_GE(checked, 3);
}

TEST_F(Recording, SaysWhenItWasRemovedMeanwhile) {
  RecordingWriter writer(path);
  writer.begin();
  fs::remove(path);
  writer.flush(profile);
  EXPECT_THAT(failure_of([&] { writer.end(); }), HasSubstr("moved or removed"));
}

TEST_F(Recording, AFailedCommitCanBeRepeated) {
  RecordingWriter writer(path);
  writer.begin();
  add_sample({std::string(1 << 20, 'f')});
  const std::string expected = dump(profile);
  rlimit usual = {};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small = {1 << 18, usual.rlim_max};
  (void)std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const std::string failure = failure_of([&] { writer.flush(profile); });
  setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_THAT(failure, HasSubstr("cannot write"));
  writer.flush(profile);
  writer.end();
  EXPECT_TRUE(dump(read_recording(path)) == expected);
}

TEST_F(Recording, RefusesAnUnwritableOutput) {
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  fs::create_symlink("nothing", folder / "link");
  EXPECT_THAT(write_failure(folder / "missing/a.db"), HasSubstr("its folder does not exist"));
  EXPECT_THAT(write_failure(folder / "missing/"), HasSubstr("cannot write"));
  EXPECT_THAT(write_failure(folder.path()), HasSubstr("it is a folder"));
  EXPECT_THAT(write_failure(folder / "pipe"), HasSubstr("device, pipe or socket"));
  EXPECT_THAT(write_failure(folder / "link"), HasSubstr("link to nothing"));
  EXPECT_THAT(write_failure(folder / std::string(254, 'a')), HasSubstr("too long"));
  EXPECT_THAT(write_failure(""), HasSubstr("empty"));
  EXPECT_EQ(files().size(), 2U);

  const auto says = [&](const char* cause) { return write_failure(path).find(cause) != std::string::npos; };
  chmod(folder.path().c_str(), 0555);
  EXPECT_EXIT(exit_with_unprivileged([&] { return says("permission denied"); }), ExitedWithCode(0), "");
  chmod(folder.path().c_str(), 0777);
  record();
  chmod(path.c_str(), 0444);
  EXPECT_EXIT(exit_with_unprivileged([&] { return says("read-only"); }), ExitedWithCode(0), "");
}

TEST_F(Recording, NamesWhatIsWrongWithAFile) {
  EXPECT_THAT(read_failure(path), HasSubstr("no such file"));
  EXPECT_THAT(read_failure(folder.path()), HasSubstr("a folder"));
  EXPECT_THAT(read_failure(folder.write("empty", "")), HasSubstr("it is empty"));
  EXPECT_THAT(read_failure(folder.write("text", "hello")), HasSubstr("not a SQLite database"));
  sql("CREATE TABLE samples (x)");
  EXPECT_THAT(read_failure(path), HasSubstr("another program's"));
  record();
  const std::string bytes = test::contents_of(path);
  for (const size_t size : {size_t{50}, size_t{4096}, bytes.size() - 4096}) {
    EXPECT_THAT(read_failure(folder.write("cut", bytes.substr(0, size))), HasSubstr("is damaged")) << size;
  }
  sql("PRAGMA user_version = 3");
  EXPECT_THAT(read_failure(path), HasSubstr("use a newer unspool"));
}

TEST_F(Recording, ValidatesEveryIdAndEnumerator) {
  for (const char* damage :
       {"DELETE FROM run",
        "DROP TABLE threads",
        "DELETE FROM functions WHERE id = 0",
        "UPDATE modules SET kind = 'x'",
        "UPDATE functions SET module = 2",
        "UPDATE frames SET module = -1",
        "UPDATE frames SET function = 2",
        "UPDATE branches SET callers = 0",
        "UPDATE branches SET frames = '[0,2]'",
        "UPDATE branches SET frames = '[0]'",
        "UPDATE branches SET frames = NULL",
        "UPDATE branches SET methods = '0@'",
        "UPDATE branches SET methods = '0'",
        "UPDATE samples SET thread = 1",
        "UPDATE samples SET thread = NULL",
        "UPDATE samples SET stack = 2",
        "UPDATE samples SET ending = 99",
        "UPDATE samples SET time_us = 'soon'",
        "UPDATE samples SET count = 0, weight = 0",
        "UPDATE samples SET event = 1",
        "UPDATE samples SET weight = -1",
        "UPDATE samples SET weight = NULL",
        "UPDATE samples SET weight = 1 << 62; INSERT INTO samples SELECT * FROM samples",
        "UPDATE samples SET labels = '1'",
        "UPDATE samples SET labels = '[1]'",
        "INSERT INTO label_keys VALUES (0, 'a', 'count'); UPDATE samples SET labels = '[1.5]'",
        "INSERT INTO label_keys VALUES (0, 'a', 'text'); UPDATE samples SET labels = '[0]'",
        "INSERT INTO label_keys VALUES (0, 'a', 'furlongs')",
        "INSERT INTO label_keys VALUES (1, 'a', 'count')",
        "WITH n(i) AS (SELECT 0 UNION SELECT i+1 FROM n LIMIT 256) INSERT INTO label_keys SELECT i,i,'count' FROM n",
        "INSERT INTO strings VALUES (1, 'a')",
        "DELETE FROM events",
        "DROP TABLE events",
        "UPDATE events SET id = 1",
        "UPDATE events SET kind = 'x'",
        "UPDATE events SET unit = 'text'",
        "UPDATE events SET period = -1",
        "UPDATE frames SET kind = 'x'",
        "UPDATE frames SET generation = 1 << 32",
        "INSERT INTO places VALUES (0, 0, NULL, 1, 0, 0)",
        "INSERT INTO places VALUES (0, 0, NULL, 1, 0, NULL); UPDATE frames SET function = NULL, place = 0",
        "INSERT INTO trace VALUES (-1, 0, 1)",
        "DROP TABLE notes; CREATE TABLE notes (id, Text AS (zeroblob(9))); INSERT INTO notes VALUES (0)",
        "DROP TABLE notes; CREATE VIRTUAL TABLE notes USING fts4(text)",
        "DROP TABLE notes; CREATE VIEW notes AS SELECT 'a' AS text"}) {
    record();
    ASSERT_EQ(sql(damage), "");
    EXPECT_THAT(read_failure(path), HasSubstr("is damaged")) << damage;
  }
}

TEST_F(Recording, NoticesAPageInThePlaceOfAnother) {
  profile.samples.resize(2000, profile.samples[0]);
  record();
  constexpr size_t page = 4096;
  std::string bytes = test::contents_of(path);
  bytes.replace(bytes.size() - 2 * page, page, bytes.substr(bytes.size() - 3 * page, page));
  EXPECT_THAT(read_failure(folder.write("doubled", bytes)), HasSubstr("table 'samples' has rows out of order"));
}

TEST_F(Recording, RunsNoTrigger) {
  record();
  ASSERT_EQ(sql("CREATE TRIGGER spoil AFTER DELETE ON frames BEGIN DELETE FROM samples; END"), "");
  replace_names(path, profile);
  EXPECT_EQ(dump(read_recording(path)), dump(profile));
}

TEST_F(Recording, SurvivesAKillWhileItsNamesAreReplaced) {
  record();
  const auto die_in_mid_change = [&] {
    Database database(path, Database::Access::write, path);
    database.execute("PRAGMA synchronous = OFF; BEGIN; DELETE FROM frames");
    (void)raise(SIGKILL);
  };
  EXPECT_EXIT(die_in_mid_change(), testing::KilledBySignal(SIGKILL), "");
  if (chown((path + "-journal").c_str(), nobody, nobody) == 0 && geteuid() == 0) {
    EXPECT_THAT(read_failure(path), HasSubstr("copy it, with its -journal file"));
    ASSERT_EQ(chown((path + "-journal").c_str(), 0, 0), 0);
  }
  EXPECT_EQ(dump(read_recording(path)), dump(profile));
  EXPECT_EQ(files().size(), 1U);
}

// As for a compiler: each sample adds ten stacks and a frame, and there are 8,000 long names.
TEST_F(Recording, TakesAtMost155BytesASample) {
  constexpr uint32_t count = 30'000;
  std::mt19937 random;
  for (uint32_t i = 0; i < count; ++i) {
    const FrameId leaf = builder.frame(0, 0x1000000 + i);
    profile.frames[leaf].function = builder.function(0, fmt::format("{:x<90}", i % 8000));
    auto stack = static_cast<StackId>(random() % profile.stacks.size());
    for (int depth = 0; depth < 9; ++depth) {
      stack = builder.stack({stack, static_cast<FrameId>(random() % leaf), Method::dwarf});
    }
    profile.samples.push_back(
        {.time_ns = uint64_t{i} * 1'001'000, .stack = builder.stack({stack, leaf}), .weight = 1'001'001});
  }
  record();
  EXPECT_LE(fs::file_size(path) / count, 155U);
}

}  // namespace
}  // namespace unspool::store
