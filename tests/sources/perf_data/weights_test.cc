// Events and weights, against `perf report`.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <map>
#include <sstream>

#include "sources/perf_data/pipe_records.h"
#include "sources/perf_data/reading.h"

namespace unspool::test {
namespace {

struct PerfEvent {
  uint64_t samples = 0;
  uint64_t weight = 0;
  std::map<std::string, uint64_t> weights;  // by function, and under "[k]" that of the kernel
};

std::vector<PerfEvent> events_by_perf(const Home& home, const std::string& file) {
  const Finished report =
      home.shell(fmt::format("perf report -f -i {} --stdio --no-children -g none --no-group --no-branch-stack "
                             "--itrace=e --sort sym -F period,sample,sym",
                             file));
  std::vector<PerfEvent> events;
  for (const std::string& line : split(report.out, '\n')) {
    if (line.starts_with("# Samples:")) events.emplace_back();
    std::istringstream fields(line);
    uint64_t weight = 0;
    uint64_t samples = 0;
    if (!(fields >> weight >> samples)) continue;
    std::string mode;
    std::string name;
    fields >> mode >> name;
    events.back().samples += samples;
    events.back().weight += weight;
    events.back().weights[mode == "[k]" ? mode : name] += weight;
  }
  std::erase_if(events, [](const PerfEvent& event) { return event.samples == 0; });
  return events;
}

void expect_totals(const std::vector<EventSum>& ours, const std::vector<PerfEvent>& perfs) {
  ASSERT_FALSE(perfs.empty());
  ASSERT_EQ(ours.size(), perfs.size());
  for (size_t i = 0; i < ours.size(); ++i) {
    EXPECT_EQ(ours[i].samples, perfs[i].samples) << ours[i].name;
    EXPECT_EQ(ours[i].weight, perfs[i].weight) << ours[i].name;
  }
}

void expect_share(const Report& report, const std::string& leaf, const PerfEvent& perfs, const std::string& key) {
  uint64_t self = 0;
  for (const FoldedStack& stack : report.stacks)
    self += !stack.frames.empty() && stack.frames.back() == leaf ? stack.count : 0;
  const uint64_t by_perf = perfs.weights.contains(key) ? perfs.weights.at(key) : 0;
  EXPECT_NEAR(static_cast<double>(self) / static_cast<double>(report.samples()),
              static_cast<double>(by_perf) / static_cast<double>(perfs.weight), 1e-9)
      << leaf;
}

TEST(PublicFiles, GivePerfsTotalsAndKernelShareForEachEvent) {
  const std::string folder = public_files_folder();
  if (folder.empty()) GTEST_SKIP() << "needs quipper's test files and their samples.tsv; set UNSPOOL_PERF_DATA";
  const Home home;
  for (const std::string& line : split(contents_of(folder + "/samples.tsv"), '\n')) {
    SCOPED_TRACE(line);
    const std::string path = folder + "/" + split(line, '\t')[0];
    const std::vector<EventSum> ours = home.events(path);
    const std::vector<PerfEvent> perfs = events_by_perf(home, path);
    ASSERT_NO_FATAL_FAILURE(expect_totals(ours, perfs));
    for (size_t i = 0; i < ours.size(); ++i)
      expect_share(home.report("--event '" + ours[i].name + "' " + path), "[kernel]", perfs[i], "[k]");
  }
}

struct Recording {
  const char* name;
  const char* options;
};

class Weighted : public testing::TestWithParam<Recording> {};

TEST_P(Weighted, GivesPerfsTotalsAndShares) {
  const Home home;
  home.copy(source_path("tests/sources/perf_data/programs/faults.c"), "faults.c");
  const Finished recorded =
      home.shell(fmt::format("gcc -O1 faults.c -o faults && perf record -q --no-bpf-event -o perf.data {} ./faults && "
                             "\"$0\" convert perf.data -o a.db",
                             GetParam().options));
  ASSERT_EQ(recorded.status, 0) << recorded;
  const std::vector<PerfEvent> perfs = events_by_perf(home, "perf.data");
  const std::vector<EventSum> ours = home.events("perf.data");
  ASSERT_NO_FATAL_FAILURE(expect_totals(ours, perfs));
  expect_totals(home.events("a.db"), perfs);

  for (size_t i = 0; i < ours.size(); ++i) {
    const Report report = home.report("--event '" + ours[i].name + "' perf.data");
    EXPECT_EQ(home.report("--event '" + ours[i].name + "' a.db").out, report.out);
    SCOPED_TRACE(ours[i].name);
    for (const char* function : {"dense", "sparse"}) expect_share(report, function, perfs[i], function);
  }
}

INSTANTIATE_TEST_SUITE_P(, Weighted,
                         testing::Values(Recording{"ByFrequency", "-e page-faults --call-graph dwarf"},
                                         Recording{"ByPeriod", "-e page-faults -c 7"},
                                         Recording{"WithoutPeriods", "-e page-faults --no-period"},
                                         Recording{"Several", "-e cpu-clock,page-faults,page-faults -g"},
                                         Recording{"ByGroupLeader",
                                                   "-e '{cpu-clock,page-faults,task-clock}:S' --no-inherit"},
                                         Recording{"ByOwnCounter", "-e page-faults:S --no-inherit"}),
                         [](const auto& test) { return test.param.name; });

// Since Linux 6.16, `perf record --off-cpu` puts the thread, the time and the call chain of a wait in raw data.
TEST(OffCpuTime, IsReadFromRawData) {
  using namespace piped;
  perf_event_attr attribute = {
      .type = PERF_TYPE_SOFTWARE, .size = sizeof attribute, .config = PERF_COUNT_SW_BPF_OUTPUT};
  attribute.sample_period = 1;
  attribute.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_RAW;
  attribute.sample_id_all = 1;
  constexpr uint64_t id = 5;
  constexpr uint64_t name_update = 2;
  const auto wait = [](uint64_t time, uint64_t length_ns, uint64_t pc) {
    const std::string data =
        raw(pid, pid, length_ns, uint64_t{2}, uint64_t{PERF_CONTEXT_USER}, pc, uint64_t{}, uint32_t{});
    return record(PERF_RECORD_SAMPLE,
                  raw(uint64_t{0xffffffff81000000}, uint64_t{}, time, static_cast<uint32_t>(data.size())) + data,
                  PERF_RECORD_MISC_KERNEL);
  };
  const std::string file = "PERFILE2" + raw(uint64_t{16}) + record(64, raw(attribute, id)) +
                           record(78, raw(name_update, id) + text("offcpu-time")) + rename(1, "app") +
                           wait(2, 3'000'000, 0x1000) + wait(3, 500, 0x1000);
  const Report report = Home().report("-", file);
  ASSERT_EQ(report.stacks.size(), 1) << report;
  EXPECT_EQ(report.stacks[0].comm, "app");
  EXPECT_EQ(report.stacks[0].count, 3'000'500);
}

}  // namespace
}  // namespace unspool::test
