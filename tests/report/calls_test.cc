#include "profile/query/calls.h"

#include <gmock/gmock.h>

#include <array>

#include "report/example.h"
#include "support/numbers.h"

namespace unspool::report {
namespace {

class Calls : public testing::Test, protected Example {};

TEST_F(Calls, PercentilesAreExactWithAllSamplesAndCloseWithout) {
  std::vector<uint64_t> durations(1000);
  for (size_t i = 0; i < durations.size(); ++i) durations[i] = 1000 * (1000 - i);
  add_calls({"main", "step"}, durations);
  const Percentiles exact = find_percentiles(profile())[0];
  EXPECT_EQ(std::tuple(exact.p50_ns, exact.p90_ns, exact.p99_ns), std::tuple(500'000, 900'000, 990'000));
  profile().calls.resize(5);
  const Percentiles close = find_percentiles(profile())[0];
  EXPECT_NEAR(static_cast<double>(close.p50_ns), 500'000, 16'000);
  EXPECT_NEAR(static_cast<double>(close.p90_ns), 900'000, 29'000);
  EXPECT_NEAR(static_cast<double>(close.p99_ns), 990'000, 31'000);
}

TEST(Buckets, FollowEachOtherWithoutGaps) {
  for (unsigned bucket = 0; bucket < duration_bucket_count; ++bucket) {
    EXPECT_EQ(duration_bucket_of(duration_bucket_start(bucket)), bucket);
    EXPECT_EQ(duration_bucket_of(duration_bucket_start(bucket + 1) - 1), bucket);
  }
  EXPECT_EQ(duration_bucket_of(UINT64_MAX), duration_bucket_count - 1);
}

TEST(Times, HaveThreeFigures) {
  EXPECT_THAT((std::array{short_time(999), short_time(1000), short_time(99'960), short_time(999'600),
                          short_time(4'000'000'000'000)}),
              testing::ElementsAre("999 ns", "1.00 us", "100 us", "1.00 ms", "4000 s"));
}

}  // namespace
}  // namespace unspool::report
