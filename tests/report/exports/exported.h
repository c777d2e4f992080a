#pragma once

#include <gmock/gmock.h>

#include <string>

#include "harness/files.h"
#include "harness/process.h"
#include "report/example.h"
#include "report/report.h"

namespace unspool::report {

class Exported : public testing::Test, protected Example {
 protected:
  Exported() { profile().run.frequency_hz = 1000; }

  // Returns the file's path.
  std::string save(const std::string& format, const Options& options = {}) {
    write_report(profile(), format, options, folder / format);
    return folder / format;
  }

  // One sample of a thread that was blocked for so many periods.
  void add_wait(uint64_t periods, const std::vector<Call>& path) {
    add(1, "app", path);
    const profile::ModuleId module = builder.module({profile::ModuleKind::anonymous, profile::off_cpu_path});
    const profile::FrameId frame = builder.frame(module, 0);
    profile().frames[frame].function = builder.function(module, profile::off_cpu_path);
    profile::Sample& sample = profile().samples.back();
    sample.stack = builder.stack(sample.stack, frame, Method::context);
    sample.count = periods;
  }

  // Makes the samples so far the base.
  void make_base() {
    profile().base = {profile().run, profile().samples};
    profile().samples.clear();
  }

  test::TempFolder folder;
};

}  // namespace unspool::report
