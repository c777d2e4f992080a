#include "target/procfs.h"

#include <gmock/gmock.h>
#include <pthread.h>
#include <unistd.h>

#include <thread>

#include "harness/files.h"
#include "target/proc_status.h"

namespace unspool::target {
namespace {

TEST(Procfs, ANameCannotPassForAField) {
  std::thread([] {
    pthread_setname_np(pthread_self(), ") 1\nState:\tZ");
    const ProcStatus status(getpid(), gettid());
    EXPECT_TRUE(status.is_in_state("R"));
    EXPECT_EQ(status.number("Pid"), gettid());
    EXPECT_EQ(status.number("PPid"), getppid());
    EXPECT_EQ(status.number("Missing", 7), 7);
    EXPECT_EQ(read_stat_field(getpid(), gettid(), StatField::start_of_code),
              read_stat_field(getpid(), StatField::start_of_code));
  }).join();
}

TEST(Procfs, ACgroupsMembersAreThoseOfOurNamespace) {
  const test::TempFolder folder;
  folder.write("cgroup.procs", "0\n" + std::to_string(getpid()) + "\n0\n");
  EXPECT_THAT(list_cgroup_members(folder.path()), testing::ElementsAre(getpid()));
  EXPECT_TRUE(is_own_cgroup(folder.path()));
}

}  // namespace
}  // namespace unspool::target
