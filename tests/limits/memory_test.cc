#include "limits/confined.h"

namespace unspool::test {
namespace {

class Memory : public Confined {
 protected:
  void SetUp() override { SKIP_IF_SANITIZED("they reserve more than 'ulimit -v' leaves"); }
};

TEST_F(Memory, RunningOutIsAnError) {
  expect(tool({"tables", program_with_packed(".zdebug_frame", 1'000'000, 1'000'000'000)}), 2, "out of memory");
}

TEST_F(Memory, AThreadThatCannotStartIsAnError) {
  const std::string command = R"(ulimit -s 1000000 && ulimit -v 400000 && exec timeout 30 "$@")";
  expect(run({"sh", "-c", command, "-", tool_path(), "record", "--engine", "signal", "-o", folder_ / "a.db", "--",
              "true"}),
         2, "no memory or room for a thread");
}

// Wherever the memory ends, from where the tool can just be loaded to where it can finish. `check` keeps
// its findings on all its threads.
TEST_F(Memory, NoAmountMakesTheToolCrash) {
  int least = 16;
  while (least < 400 && tool({"--version"}, least).status != 0) least += 4;
  const std::string path = program(".rept 30000; .cfi_startproc; push %rbx; pop %rbx; ret; .cfi_endproc; .endr");
  int refusals = 0;
  for (int megabytes = least;; megabytes += 4) {
    const Finished finished = tool({"check", path}, megabytes);
    if (finished.status == 1) break;
    ASSERT_EQ(finished.status, 2) << megabytes << " MB: " << finished.err;
    EXPECT_THAT(finished.err, testing::HasSubstr("memory"));
    ASSERT_LT(++refusals, 200);
  }
  EXPECT_GT(refusals, 2);
}

}  // namespace
}  // namespace unspool::test
