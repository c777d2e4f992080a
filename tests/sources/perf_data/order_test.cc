#include <gmock/gmock.h>

#include <random>

#include "harness/sanitizers.h"
#include "profile/sample_merger.h"
#include "sources/perf_data/pipe_records.h"
#include "sources/perf_data/reading.h"
#include "sources/perf_data/time_order.h"

namespace unspool::test {
namespace {

using sources::perf_data::TimeOrder;
using testing::HasSubstr;

TEST(Order, RoundsThatOverlapTheirNeighboursComeOutSortedAndEarly) {
  std::mt19937_64 random(1);
  TimeOrder order;
  std::vector<std::pair<uint64_t, uint32_t>> added;
  std::vector<std::pair<uint64_t, uint32_t>> taken;
  const auto take_all = [&] {
    while (const auto event = order.take()) taken.emplace_back(event->time_ns, event->tid);
  };
  for (uint64_t round = 0; round < 50; ++round) {
    for (int i = 0; i < 100; ++i) {
      added.emplace_back(1 + round * 20 + random() % 40, added.size());
      order.add({.time_ns = added.back().first, .tid = added.back().second});
    }
    order.end_round();
    take_all();
    EXPECT_LE(added.size() - taken.size(), 200);
  }
  order.end_input();
  take_all();
  std::ranges::sort(added);
  EXPECT_EQ(taken, added);
}

TEST(Order, ASampleWaitsForAnEarlierRecordOfTheNextRound) {
  using namespace piped;
  const Report report = Home().report(
      "-", start() + rename(1, "old") + sample(30) + sample(10) + piped::round() + rename(20, "new") + piped::round());
  ASSERT_EQ(report.stacks.size(), 2) << report;
  EXPECT_EQ(report.stacks[0].comm, "new");
  EXPECT_EQ(report.stacks[1].comm, "old");
  EXPECT_EQ(report.err, "");
}

TEST(Order, ARecordThatComesTooLateIsOwnedUpTo) {
  using namespace piped;
  const Report report = Home().report("-", start() + sample(30) + piped::round() + piped::round() + rename(20, "new"));
  EXPECT_EQ(report.samples(), 1);
  EXPECT_THAT(report.err, HasSubstr("out of order"));
}

Report report_in_150_mb(const std::string& start, const std::string& body, int copies) {
  const Home home;
  home.write("start", start);
  home.write("body", body);
  Report report = {home.shell("(cat start; for i in $(seq " + std::to_string(copies) +
                              "); do cat body; done) | prlimit --data=150000000 \"$0\" report --format folded -")};
  report.stacks = parse_folded(report.out);
  return report;
}

TEST(Memory, IsBoundedForStacksInAPipeWithNoRounds) {
  SKIP_IF_SANITIZED("they take memory of their own");
  constexpr uint64_t size = 60'000;
  std::string body;
  for (uint64_t time = 1; time <= 100; ++time) {
    body += piped::sample(time, 0x1000, piped::raw(size) + std::string(size, 'x') + piped::raw(size));
  }
  const Report report = report_in_150_mb(piped::start(true), body, 50);
  EXPECT_EQ(report.samples(), 5000) << report;
}

TEST(Memory, IsBoundedForMillionsOfSamples) {
  SKIP_IF_SANITIZED("they take memory of their own");
  std::string body;
  for (uint64_t time = 1; time <= 50'000; ++time) body += piped::sample(time) + (time % 100 == 0 ? piped::round() : "");
  const Report report = report_in_150_mb(piped::start(), body, 50);
  EXPECT_EQ(report.samples(), 2'500'000) << report;
  EXPECT_THAT(report.err, HasSubstr("times of samples are rounded"));
}

TEST(Memory, MergingKeepsTheCountAndWeightOfEachStackAndEvent) {
  profile::SampleMerger merger(100);
  profile::Profile profile;
  std::vector<profile::Sample>& samples = profile.samples;
  for (uint32_t i = 0; i < 7000; ++i) {
    samples.push_back({.time_ns = i * uint64_t{1'000'000},
                       .stack = i % 7,
                       .event = static_cast<profile::EventId>(i % 2),
                       .weight = 3});
    merger.flush(profile);
    ASSERT_LT(samples.size(), 100);
  }
  std::vector<uint64_t> counts(14);
  std::vector<uint64_t> weights(14);
  for (const profile::Sample& sample : samples) {
    counts.at(sample.stack + 7 * sample.event) += sample.count;
    weights.at(sample.stack + 7 * sample.event) += sample.weight;
  }
  EXPECT_THAT(counts, testing::Each(500));
  EXPECT_THAT(weights, testing::Each(1500));
}

}  // namespace
}  // namespace unspool::test
