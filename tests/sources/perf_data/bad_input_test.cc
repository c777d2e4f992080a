#include <gmock/gmock.h>

#include <filesystem>
#include <random>

#include "collect/importer.h"
#include "profile/sample_merger.h"
#include "sources/perf_data/pipe_records.h"
#include "sources/perf_data/reading.h"
#include "support/failure.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

TEST(BadInput, ACutFileGivesWhatItHolds) {
  const Home home;
  for (const std::string options : {"", "-z -m 16", "-o - >perf.data"}) {
    SCOPED_TRACE(options);
    home.record("-N --call-graph dwarf " + options + " " + program_path("chain"));
    const std::string whole = contents_of(home / "perf.data");
    const uint64_t all = home.report("perf.data").samples();
    sources::perf_data::File file(home / "perf.data");
    const uint64_t end = file.is_pipe_form() ? whole.size() : file.header().data.offset + file.header().data.size;
    home.write("cut", whole.substr(0, end * 3 / 4 | 1));
    const Report cut = home.report("cut");
    EXPECT_EQ(cut.status, 0);
    EXPECT_THAT(cut.err, HasSubstr("cut short"));
    EXPECT_GT(cut.samples_through(chain_calls), all / 4) << cut;
    EXPECT_LT(cut.samples(), all);
    if (file.is_pipe_form()) continue;

    home.write("cut", whole.substr(0, end + 20));
    const Report featureless = home.report("cut");
    EXPECT_EQ(featureless.samples(), all);
    EXPECT_THAT(featureless.err, HasSubstr("after its last record"));
  }
}

TEST(BadInput, AKilledPerfLeavesItsSamples) {
  const Home home;
  Process perf({"sh", "-c", "exec " + perf_record + "-N --call-graph dwarf " + program_path("chain") + " endless"},
               {.folder = home.path(), .environment = {"HOME=" + home.path()}});
  perf.await([&] {
    std::error_code error;
    return std::filesystem::file_size(home / "perf.data", error) > 1'000'000 && !error;
  });
  kill(-perf.pid(), SIGKILL);
  perf.finish();
  const Report report = home.report("perf.data");
  EXPECT_EQ(report.status, 0);
  EXPECT_THAT(report.err, HasSubstr("perf was killed"));
  EXPECT_GT(report.samples_through(chain_calls), 50) << report;
}

TEST(BadInput, UnknownAndDamagedRecordsAreSkippedAndCounted) {
  using namespace piped;
  const Report report = Home().report("-", start() + sample(1) + record(50, std::string(32, 0)) + record(200, "odd") +
                                               record(PERF_RECORD_SAMPLE, "short") + sample(2));
  EXPECT_EQ(report.samples(), 2);
  EXPECT_THAT(report.err, AllOf(HasSubstr("2 unknown records"), HasSubstr("1 damaged record")));
}

TEST(BadInput, ARecordOfNoSizeEndsTheReading) {
  using namespace piped;
  const Report report = Home().report("-", start() + sample(1) + std::string(8, 0) + sample(2));
  EXPECT_EQ(report.samples(), 1);
  EXPECT_THAT(report.err, HasSubstr("impossible size"));
}

TEST(BadInput, WhatGivesNoSampleIsAnErrorThatSaysWhy) {
  using namespace piped;
  const Home home;
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "is empty"},
      {"hello, world", "a perf.data"},
      {"2ELIFREP" + std::string(200, 0), "big-endian"},
      {"PERFILE2" + raw(uint64_t{104}), "cut short"},
      {"PERFILE2" + raw(uint64_t{104}) + std::string(200, 0), "describes no event"},
      {start(), "ended too soon"},
      {start() + sample(1).substr(0, 20), "cut short"},
      {start() + record(81, "this is not zstd"), "cannot be unpacked"},
      {start() + record(PERF_RECORD_LOST, raw(uint64_t{0}, uint64_t{9}, pid, pid, uint64_t{1})), "All 9 were lost"},
      {start().substr(0, 16) + sample(1), "1 damaged record"}};
  for (const auto& [contents, reason] : cases) {
    home.write("bad", contents);
    for (const Report& report : {home.report("bad"), home.report("-", contents)}) {
      EXPECT_EQ(report.status, 2);
      EXPECT_THAT(report.err, HasSubstr(reason));
    }
  }
}

TEST(BadInput, AFailedConversionHarmsNoFile) {
  const Home home;
  const std::string good = piped::start() + piped::sample(1);
  home.write("good", good);
  home.write("empty", piped::start());
  home.write("old.db", "old");
  for (const std::string arguments : {"empty -o old.db", "good -o good", "- -o good <good", "good"}) {
    EXPECT_EQ(home.shell("\"$0\" convert " + arguments).status, 2) << arguments;
  }
  EXPECT_EQ(contents_of(home / "old.db"), "old");
  EXPECT_EQ(contents_of(home / "good"), good);
}

// Half of the changes fall near the ends, where the header and the features are.
std::string mutated(std::string bytes, std::mt19937_64& random) {
  constexpr std::array<uint64_t, 7> odd_values = {0, 1, 7, 0xffff, 0x7fffffff, INT64_MAX, UINT64_MAX};
  for (uint64_t changes = 1 + random() % 8; changes > 0; --changes) {
    const uint64_t last = bytes.size() - sizeof(uint64_t);
    const std::array<uint64_t, 4> places = {random() % 600, last - random() % std::min<uint64_t>(last, 8000), random(),
                                            random()};
    const uint64_t value = random() % 2 == 0 ? odd_values.at(random() % odd_values.size()) : random();
    const uint64_t size = uint64_t{1} << random() % 4;
    std::memcpy(&bytes[places.at(random() % places.size()) % last / size * size], &value, size);
  }
  if (random() % 8 == 0) bytes.resize(random() % bytes.size());
  return bytes;
}

TEST(BadInput, NoMutationDoesWorseThanFail) {
  const Home home;
  std::vector<std::string> seeds;
  for (const std::string options : {"--call-graph dwarf,256 -e task-clock", "-g -z", "-g -o - >perf.data"}) {
    home.record("-N " + options + " " + program_path("chain"));
    seeds.push_back(contents_of(home / "perf.data"));
  }
  if (const std::string folder = public_files_folder(); !folder.empty()) {
    for (const char* name : {"branch-4.14", "hybrid_topology", "intel_pt-4.14", "piped.header_features_aligned-6.12"}) {
      seeds.push_back(contents_of(folder + "/perf.data." + name));
    }
  }
  std::mt19937_64 random(6);
  int read = 0;
  int refused = 0;
  for (const std::string& seed : seeds) {
    for (int round = 0; round < 120; ++round) {
      try {
        sources::perf_data::File file(home.write("mutant", mutated(seed, random)));
        profile::SampleMerger sink;
        collect::Importer importer(file, {}, sink);
        importer.run();
        ASSERT_FALSE(importer.collector().profile().samples.empty());
        ++read;
      } catch (const Failure&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(read, refused);
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace unspool::test
