#include "support/mounts.h"

#include <gmock/gmock.h>

namespace unspool {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

TEST(Mounts, HaveTheKernelsEscapesUndone) {
  EXPECT_THAT(parse_mounts("none /my\\0401\\134\\011 cgroup2 rw 0 0\nproc /proc proc ro 0 0\n"),
              ElementsAre(FieldsAre("/my 1\\\t", "cgroup2", "rw"), FieldsAre("/proc", "proc", "ro")));
}

}  // namespace
}  // namespace unspool
