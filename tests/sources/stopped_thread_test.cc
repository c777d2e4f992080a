#include "sources/live/stopped_thread.h"

#include <gmock/gmock.h>

#include "harness/files.h"
#include "harness/process.h"

namespace unspool::test {
namespace {

TEST(StoppedThread, OneThatDoesNotStopInTimeIsLetGo) {
  // Only a fatal signal ends the wait of a parent in vfork().
  const TempFolder folder;
  output_of({"gcc", "-xc", "-", "-o", folder / "parent"}, {.input = R"(#include <unistd.h>
int main(void) {
  char byte;
  if (vfork() == 0) _exit(write(1, "ready", 5) + read(0, &byte, 1));
  return 42;
})"});
  Process parent({folder / "parent"}, {.timeout = std::chrono::seconds(20)});
  parent.await_output("ready");
  const std::string status = "/proc/" + std::to_string(parent.pid()) + "/status";
  const auto shows = [&](const char* line) { return contents_of(status).find(line) != std::string::npos; };
  parent.await([&] { return shows("State:\tD"); });
  sources::sample_stopped_thread(parent.pid(), 4096, [](const sources::Sampled&) { ADD_FAILURE() << "it stopped"; });
  parent.await([&] { return shows("TracerPid:\t0\n"); });
  EXPECT_EQ(parent.finish().status, 42);
}

}  // namespace
}  // namespace unspool::test
