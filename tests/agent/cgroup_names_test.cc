#include "agent/cgroup_names.h"

#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include <optional>

#include "harness/cgroup.h"
#include "support/clock.h"

namespace unspool::test {
namespace {

using testing::EndsWith;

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
  EXPECT_THAT(names.find(brief_id, 0), EndsWith("/brief"));
  brief.reset();
  EXPECT_THAT(names.find(brief_id, 0), EndsWith("/brief"));
  names.forget();
  EXPECT_THAT(names.find(id_of(lasting), 0), EndsWith("/lasting"));
  EXPECT_THAT(names.find(brief_id, 0), EndsWith(outer.name() + "/[unknown]"));
}

TEST(CgroupNames, FindOneThatIsMadeRightAfterASearch) {
  if (geteuid() != 0) GTEST_SKIP() << "a cgroup of our own needs root";
  const OwnCgroup outer;
  agent::CgroupNames names(outer.path());
  EXPECT_THAT(names.find(id_of(outer), now_ns()), EndsWith(outer.name()));
  const OwnCgroup inner(outer, "inner");
  EXPECT_THAT(names.find(id_of(inner), now_ns()), EndsWith(inner.name()));
}

}  // namespace
}  // namespace unspool::test
