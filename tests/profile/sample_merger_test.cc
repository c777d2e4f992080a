#include "profile/sample_merger.h"

#include <gtest/gtest.h>

#include <array>
#include <map>

#include "profile/builder.h"

namespace unspool::profile {
namespace {

TEST(SampleMerger, MergesOnlyEqualEventsAndLabelsAndKeepsTheirSums) {
  using Sums = std::map<std::pair<EventId, uint64_t>, std::pair<uint64_t, uint64_t>>;  // by event and label
  Builder builder;
  SampleMerger merger(1000);
  Sums expected;
  for (uint64_t i = 0; i < 10'000; ++i) {
    const auto event = static_cast<EventId>(i % 2);
    builder.add_sample({.time_ns = i * 100'000, .event = event, .weight = i},
                       std::array{builder.label(cgroup_label, i % 3)});
    ++expected[{event, i % 3}].first;
    expected[{event, i % 3}].second += i;
    merger.flush(builder.profile());
  }

  const Profile& profile = builder.profile();
  EXPECT_LT(profile.samples.size(), 1000);
  EXPECT_LT(profile.labels.size(), 1000);
  Sums sums;
  for (const Sample& sample : profile.samples) {
    auto& [count, weight] = sums[{sample.event, LabelReader(profile, cgroup_label).of(sample).value_or(9)}];
    count += sample.count;
    weight += sample.weight;
  }
  EXPECT_EQ(sums, expected);
  // The 6 kinds of sample in 100 steps of 10 ms would be more than half the limit.
  profile::Run run;
  merger.add_note(run);
  EXPECT_NE(run.notes.at(0).find("rounded to 100 ms"), std::string::npos);
}

}  // namespace
}  // namespace unspool::profile
