#include "agent/window_sink.h"

#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include <optional>

#include "harness/cgroup.h"

namespace unspool::test {
namespace {

using testing::EndsWith;
using testing::Not;

uint64_t id_of(const OwnCgroup& cgroup) {
  struct stat status = {};
  EXPECT_EQ(stat(cgroup.path().c_str(), &status), 0);
  return status.st_ino;
}

TEST(CgroupNames, ForgetOnlyTheCgroupsThatHaveGone) {
  if (geteuid() != 0) GTEST_SKIP() << "a cgroup of our own needs root";
  const OwnCgroup outer;
  const OwnCgroup lasting(outer, "lasting");
  std::optional<OwnCgroup> brief(std::in_place, outer, "brief");
  const uint64_t brief_id = id_of(*brief);
  agent::CgroupNames names(outer.path());
  EXPECT_THAT(names.find(brief_id), EndsWith("/brief"));
  brief.reset();
  EXPECT_THAT(names.find(brief_id), EndsWith("/brief"));
  names.forget();
  EXPECT_THAT(names.find(id_of(lasting)), EndsWith("/lasting"));
  EXPECT_THAT(names.find(brief_id), Not(EndsWith("/brief")));
}

}  // namespace
}  // namespace unspool::test
