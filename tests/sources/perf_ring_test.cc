#include "sources/perf/perf_ring.h"

#include <gmock/gmock.h>

namespace unspool::sources {
namespace {

using testing::ElementsAre;

TEST(CpuList, HasEachCpuOnceAndAnEnd) {
  EXPECT_THAT(parse_cpu_list("0-2,6,8-9\n"), ElementsAre(0, 1, 2, 6, 8, 9));
  EXPECT_THAT(parse_cpu_list("0-1,1-2,,0"), ElementsAre(0, 1, 2));
  EXPECT_THAT(parse_cpu_list("65535-18446744073709551615"), ElementsAre(65535));
}

}  // namespace
}  // namespace unspool::sources
