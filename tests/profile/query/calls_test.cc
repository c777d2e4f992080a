#include "profile/query/calls.h"

#include <gmock/gmock.h>

#include "profile/example.h"

namespace unspool::profile {
namespace {

class Calls : public testing::Test, protected test::Example {};

TEST_F(Calls, PercentilesAreExactWithAllSamplesAndCloseWithout) {
  std::vector<uint64_t> durations(1000);
  for (size_t i = 0; i < durations.size(); ++i) durations[i] = 1000 * (1000 - i);
  add_calls({"main", "step"}, durations);
  const Percentiles exact = find_percentiles(profile())[0];
  EXPECT_EQ(std::tuple(exact.p50_ns, exact.p90_ns, exact.p99_ns), std::tuple(500'000, 900'000, 990'000));
  profile().samples.resize(5);
  const Percentiles close = find_percentiles(profile())[0];
  EXPECT_NEAR(static_cast<double>(close.p50_ns), 500'000, 16'000);
  EXPECT_NEAR(static_cast<double>(close.p90_ns), 900'000, 29'000);
  EXPECT_NEAR(static_cast<double>(close.p99_ns), 990'000, 31'000);
}

TEST_F(Calls, RecursionAddsEachMomentOnce) {
  // In the order of their ends: one call encloses two, and then another follows.
  add_calls({"main", "walk", "walk"}, {10, 20});
  add_calls({"main", "walk"}, {100, 7});
  const std::vector<uint64_t> starts_ns = {1010, 1050, 1000, 2000};
  for (size_t i = 0; i < starts_ns.size(); ++i) {
    profile().samples[i].thread = 0;
    profile().samples[i].time_ns = starts_ns[i];
  }
  recount_calls(profile());
  const TracedFunction walk = profile().run.trace.value_or(Trace()).functions.at(0);
  EXPECT_EQ(std::tuple(walk.calls, walk.total_ns, walk.longest_ns), std::tuple(4, 107, 100));
  FrameNames names(profile());
  EXPECT_THAT(find_callers(profile(), names),
              testing::ElementsAre(testing::FieldsAre("main", 0, 2, 107), testing::FieldsAre("walk", 0, 2, 30)));
}

TEST(Buckets, FollowEachOtherWithoutGaps) {
  for (unsigned bucket = 0; bucket < duration_bucket_count; ++bucket) {
    EXPECT_EQ(duration_bucket_of(duration_bucket_start(bucket)), bucket);
    EXPECT_EQ(duration_bucket_of(duration_bucket_start(bucket + 1) - 1), bucket);
  }
  EXPECT_EQ(duration_bucket_of(UINT64_MAX), duration_bucket_count - 1);
}

}  // namespace
}  // namespace unspool::profile
