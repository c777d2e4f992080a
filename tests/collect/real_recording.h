#pragma once

#include <gtest/gtest.h>

#include <string>

#include "collect/stacks.h"
#include "harness/files.h"
#include "harness/process.h"

namespace unspool::test {

// For tests that run `perf record` on a test program.
class RealRecording : public testing::Test {
 protected:
  void SetUp() override {
    if (geteuid() != 0 && std::stoi(contents_of("/proc/sys/kernel/perf_event_paranoid")) > 1)
      GTEST_SKIP() << "sampling the kernel needs root, or kernel.perf_event_paranoid at 1 or less";
  }

  // Returns the file's path.
  std::string record(const Words& options, const std::string& program, const std::string& name = "perf.data") const {
    // A late tick may weigh several periods, and folded counts would then be nanoseconds.
    Words command = {"perf", "record", "--no-buildid-cache", "--no-bpf-event", "--no-period", "-F", "1999", "-o", name};
    command.insert(command.end(), options.begin(), options.end());
    command.insert(command.end(), {"--", program_path(program)});
    const std::string piped = output_of(command, {.folder = folder_.path()});
    return name == "-" ? folder_.write("piped", piped) : folder_ / name;
  }

  TempFolder folder_;
};

}  // namespace unspool::test
