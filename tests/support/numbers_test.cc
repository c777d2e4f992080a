#include "support/numbers.h"

#include <gmock/gmock.h>

#include <array>

namespace unspool {
namespace {

TEST(Times, HaveThreeFigures) {
  EXPECT_THAT((std::array{short_time(999), short_time(1000), short_time(99'960), short_time(999'600),
                          short_time(4'000'000'000'000)}),
              testing::ElementsAre("999 ns", "1.00 us", "100 us", "1.00 ms", "4000 s"));
}

}  // namespace
}  // namespace unspool
