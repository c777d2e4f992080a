#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "harness/files.h"
#include "harness/folded.h"
#include "harness/process.h"

namespace unspool::test {

constexpr const char* with_inlined_calls = "main;outer;middle;inner";
constexpr const char* without_inlined_calls = "main;outer";

// A folder in which programs/ is built as `app`, recorded and named.
class Workshop : public testing::Test {
 protected:
  Workshop() {
    for (const char* name : {"main.c", "work.c"}) folder_.copy(source_path("tests/symbols/programs/") + name, name);
  }

  // The tool is `unspool` there.
  Finished shell(const std::string& script) const {
    Finished finished = run({"sh", "-ec", "unspool() { \"$0\" \"$@\"; }\n" + script, tool_path()}, launch_);
    EXPECT_EQ(finished.status, 0) << script << finished;
    return finished;
  }

  void build(const std::string& compiler = "gcc -g") const { shell(compiler + " -O2 main.c work.c -o app"); }

  // Leaves `app` stripped, and the rest in app.debug.
  void build_stripped(const std::string& compiler = "gcc -g") const {
    build(compiler);
    shell("objcopy --only-keep-debug app app.debug; strip app");
  }

  // Gives its warnings.
  std::vector<std::string> record(const std::string& options = "") const {
    return warnings_of(shell("unspool record " + options + " -- ./app"));
  }

  static std::vector<std::string> warnings_of(const Finished& finished) {
    std::vector<std::string> lines = split(finished.err, '\n');
    std::erase_if(lines, [](const std::string& line) { return !line.starts_with("unspool: warning: "); });
    return lines;
  }

  // From `main`, or else its innermost frame.
  std::string commonest_path(const std::string& input = "") const {
    const std::vector<FoldedStack> stacks = parse_folded(shell("unspool report --format folded " + input).out);
    if (stacks.empty()) return "no samples";
    const std::vector<std::string>& frames = std::ranges::max_element(stacks, {}, &FoldedStack::count)->frames;
    std::string path;
    for (auto frame = std::min(std::ranges::find(frames, "main"), frames.end() - 1); frame != frames.end(); ++frame) {
      path += (path.empty() ? "" : ";") + *frame;
    }
    return path;
  }

  TempFolder folder_;
  Launch launch_ = {.folder = folder_.path(),
                    .environment = {"DEBUGINFOD_URLS=", "DEBUGINFOD_CACHE_PATH=" + folder_ / "cache", "no_proxy=*"}};
};

}  // namespace unspool::test
