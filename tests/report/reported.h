#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "harness/files.h"
#include "harness/process.h"
#include "profile/example.h"
#include "report/report.h"
#include "store/recording/recording_writer.h"

namespace unspool::report {

using test::hostile_name;
using test::hostile_name_as_text;

class Reported : public testing::Test, protected test::Example {
 protected:
  // Returns the file's path.
  std::string save(const std::string& format, const Options& options = {}) {
    write_report(std::array{shown()}, format, options, folder / format);
    return folder / format;
  }

  std::string text(const std::string& format, const Options& options = {}) {
    return test::contents_of(save(format, options));
  }

  void record(profile::Profile recorded, const std::string& name = "unspool.db") const {
    store::RecordingWriter writer(folder / name);
    writer.begin();
    writer.flush(recorded);
    writer.end();
  }

  // Runs `unspool report` in the folder.
  test::Finished command(std::vector<std::string> arguments, test::Launch launch = {}) const {
    arguments.insert(arguments.begin(), {test::tool_path(), "report"});
    launch.folder = folder.path();
    return test::run(arguments, launch);
  }

  test::TempFolder folder;
};

}  // namespace unspool::report
