#include <gmock/gmock.h>
#include <zstd.h>

#include <csignal>
#include <filesystem>

#include "sources/perf_data/pipe_records.h"
#include "sources/perf_data/reading.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

TEST(PublicFiles, GiveTheirSampleCounts) {
  const std::string folder = public_files_folder();
  if (folder.empty()) GTEST_SKIP() << "needs quipper's test files and their samples.tsv; set UNSPOOL_PERF_DATA";
  const Home home;
  const Words lines = split(contents_of(folder + "/samples.tsv"), '\n');
  ASSERT_FALSE(lines.empty());
  for (const std::string& line : lines) {
    SCOPED_TRACE(line);
    const std::string path = folder + "/" + split(line, '\t')[0];
    const uint64_t count = std::stoull(split(line, '\t')[1]);
    EXPECT_EQ(home.samples_of_all_events(path), count);
    const Report piped = home.report("-", contents_of(path));
    EXPECT_EQ(piped.out, home.report(path).out);
    EXPECT_THAT(piped.err, Not(testing::ContainsRegex("Skipped|cut short|damaged|out of order|unchecked")));
    EXPECT_THAT(piped.out, Not(HasSubstr("do_syscall"))) << "names from the wrong kernel";
  }
}

TEST(PublicFiles, OfA32BitRecorderKeepTheirLeavesAndEvents) {
  const std::string folder = public_files_folder();
  if (folder.empty()) GTEST_SKIP() << "needs quipper's test files and their samples.tsv; set UNSPOOL_PERF_DATA";
  const Home home;
  EXPECT_EQ(home.events(folder + "/perf.data.i686-3.4").at(3).samples, 89);  // as perf counts
  EXPECT_THAT(home.report(folder + "/perf.data.armv7.perf_3.14-3.8").out, HasSubstr(";libc-2.15.so+0x"));
}

struct Form {
  const char* name;
  const char* recording;  // what follows `perf record`
};

std::ostream& operator<<(std::ostream& stream, const Form& form) { return stream << form.name; }

class Forms : public testing::TestWithParam<Form> {};

TEST_P(Forms, GiveEverySampleAndTheKnownPaths) {
  const Home home;
  home.copy(program_path("threads"), "threads");
  home.record(std::string("-N --call-graph dwarf ") + GetParam().recording);
  const Report report = home.report("perf.data");
  EXPECT_EQ(report.status, 0);
  EXPECT_EQ(report.samples(), home.samples_by_perf());
  EXPECT_THAT(report.err, Not(testing::ContainsRegex("Skipped|cut short|damaged|out of order|Not used|Not found")));
  for (const char* path : {"main;main_work;spin", "red_thread;red_work;spin", "green_thread;green_work;spin"}) {
    EXPECT_GT(report.samples_through(path), report.samples() / 5) << path << "\n" << report;
  }

  EXPECT_EQ(home.shell("\"$0\" convert perf.data -o a.db").status, 0);
  EXPECT_EQ(home.report("a.db").out, report.out);
  if (std::filesystem::is_directory(home / "perf.data")) return;
  EXPECT_EQ(home.report("- <perf.data").out, report.out);
  EXPECT_EQ(home.report("-", contents_of(home / "perf.data")).out, report.out);
  EXPECT_EQ(home.shell("mkfifo fifo; cat perf.data >fifo & \"$0\" report --format folded fifo").out, report.out);
}

INSTANTIATE_TEST_SUITE_P(, Forms,
                         testing::Values(Form{"File", "./threads"}, Form{"Pipe", "-o - ./threads >perf.data"},
                                         Form{"Compressed", "-z ./threads"},
                                         Form{"CompressedPipe", "-z -o - ./threads >perf.data"},
                                         Form{"Folder", "--threads ./threads"},
                                         Form{"CompressedFolder", "--threads -z ./threads"}),
                         testing::PrintToStringParamName());

TEST(Compressed, PaddedRecordsMayBreakAnywhere) {
  std::string records = piped::rename(1, "app");
  for (uint64_t time = 2; time < 30'002; ++time) records += piped::sample(time);
  std::string packed(ZSTD_compressBound(records.size()), 0);
  packed.resize(ZSTD_compress(packed.data(), packed.size(), records.data(), records.size(), 1));
  std::string file = piped::start();
  for (size_t offset = 0; offset < packed.size(); offset += 1001) {
    const std::string piece = packed.substr(offset, 1001);
    file += piped::record(83, piped::raw(uint64_t{piece.size()}) + piped::text(piece)) + piped::round();
  }
  const Report report = Home().report("-", file);
  EXPECT_EQ(report.samples(), 30'000);
  EXPECT_EQ(report.err, "");
}

TEST(Events, AreReportedOneAtATime) {
  const Home home;
  const std::string events = "-N -e page-faults/period=1/u --call-graph dwarf ";
  for (const std::string& output : {program_path("chain"), "-o - " + program_path("chain") + " >perf.data"}) {
    home.record(events + output);
    const Report all = home.report("perf.data");
    const Report ticks = home.report("--event cpu-clock perf.data");
    const Report faults = home.report("--event page-faults perf.data");
    const std::string by_perf = home.shell("perf script -G -F event -i perf.data | grep -c page-faults").out;
    EXPECT_EQ(faults.samples(), std::stoull(by_perf));
    EXPECT_EQ(all.out, ticks.out);
    EXPECT_EQ(ticks.samples() + faults.samples(), home.samples_by_perf());
    EXPECT_GT(ticks.samples_through(chain_calls), ticks.samples() / 2);
    EXPECT_THAT(all.err, AllOf(HasSubstr("--event"), HasSubstr("cpu-clock"), HasSubstr("page-faults")));

    const Report unknown = home.report("--event cpu perf.data");
    EXPECT_EQ(unknown.status, 2);
    EXPECT_THAT(unknown.err, AllOf(HasSubstr("no event 'cpu'"), HasSubstr("cpu-clock"), HasSubstr("page-faults")));
  }
}

TEST(Pipe, ShowsProgressOnATerminal) {
  const Home home;
  std::string samples;
  for (uint64_t time = 1; time <= 2000; ++time) samples += piped::sample(time) + piped::round();
  home.write("start", piped::start() + samples);
  home.write("more", samples);
  Process reader(
      {"sh", "-c", "(cat start; until [ -e seen ]; do sleep 0.1; cat more; done) | \"$0\" report -", tool_path()},
      {.folder = home.path(), .terminal = true});
  reader.await_output("unspool: read 0 MB");
  home.write("seen", "");
  EXPECT_EQ(reader.finish().status, 0);
}

// Ctrl-C reaches both ends of `perf record -o - | unspool report -`.
TEST(Pipe, OutlastsTheInterruptThatStopsPerf) {
  Process reader({tool_path(), "report", "--format", "folded", "-"});
  reader.send(piped::start() + piped::rename(1, "app") + piped::sample(2));
  reader.await([&] {
    const std::string status = contents_of("/proc/" + std::to_string(reader.pid()) + "/status");
    const uint64_t caught = std::stoull(status.substr(status.find("SigCgt:") + 7), nullptr, 16);
    return status.starts_with("Name:\tunspool") && (caught >> (SIGINT - 1) & 1) != 0;
  });
  reader.signal(SIGINT);
  reader.send(piped::sample(3));
  const Finished finished = reader.finish();
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(finished.out, testing::EndsWith(" 2\n"));
}

}  // namespace
}  // namespace unspool::test
