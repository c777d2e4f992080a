// `unspool symbolize -`, on frames whose addresses the program itself has given.

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <csignal>
#include <sstream>

#include "harness/files.h"
#include "harness/process.h"
#include "harness/sanitizers.h"

namespace unspool::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class ReportOnInput : public testing::Test {
 protected:
  ReportOnInput() {
    std::istringstream(output_of({program_, "where"})) >> std::hex >> return_address_ >> start_of_inner_;
    const std::string notes = output_of({"readelf", "-n", program_});
    std::istringstream(notes.substr(notes.find("Build ID:") + 9)) >> build_id_;
  }

  std::string frame(const std::string& path, uint64_t address, const std::string& rest = "") const {
    return fmt::format("  #1 0x{:016x} _ZN7planted5outerEPv+0x1c in {}+{:#x} build-id {}{}", 0x7f0000000000 + address,
                       path, address, build_id_, rest);
  }
  std::string caller() const { return frame(program_, return_address_); }

  // What is added for that frame, each line between `before` and `after`.
  std::string calls(const std::string& before, const std::string& after = "") const {
    const std::string text = contents_of(source_);
    const auto line_of = [&](const char* mark) {
      return 1 + std::ranges::count(text.substr(0, text.find(mark)), '\n');
    };
    return fmt::format(
        "{0}      planted::inlined() at {2}:{3} [inlined]{1}{0}      planted::outer(void*) at {2}:{4}{1}", before,
        after, source_, line_of("the inner call"), line_of("the outer call"));
  }

  static Finished symbolize(const std::string& log, const std::vector<std::string>& options = {}) {
    std::vector<std::string> command = {tool_path(), "symbolize", "-"};
    command.insert(command.end(), options.begin(), options.end());
    Finished finished = run(command, {.input = log});
    EXPECT_EQ(finished.status, 0) << finished.err;
    return finished;
  }

  const std::string program_ = build_path("tests/crashes/crasher");
  const std::string source_ = source_path("tests/crashes/programs/crasher.cc");
  std::string build_id_;
  uint64_t return_address_ = 0;
  uint64_t start_of_inner_ = 0;
};

TEST_F(ReportOnInput, GetsLinesAndInlinedCalls) {
  const std::string head = "unspool: SIGSEGV (SEGV_MAPERR) at address 0x0 in thread 1 (a) of process 1\n  #0 0x0 ??\n";
  const std::string tail = "\n  ... 3 frames left out\n  [incomplete: reason]";
  EXPECT_EQ(symbolize(head + caller() + tail).out, head + caller() + calls("\n") + tail);
}

TEST_F(ReportOnInput, MayComeFromThePreload) {
  SKIP_IF_SANITIZED("a plain program cannot load a sanitized library");
  const Finished crashed =
      run({program_, "null"}, {.environment = {"LD_PRELOAD=" + build_path("libunspool-crash.so")}});
  ASSERT_EQ(crashed.status, -SIGSEGV) << crashed;
  EXPECT_THAT(symbolize(crashed.err).out, HasSubstr(calls("\n"))) << crashed;
}

TEST_F(ReportOnInput, NamesAnInterruptedFrameByItsOwnAddress) {
  EXPECT_THAT(symbolize(frame(program_, start_of_inner_, " [interrupted] [guessed]")).out,
              ContainsRegex("\\[guessed\\]\n +planted::inner\\(\\) at "));
}

TEST_F(ReportOnInput, KeepsTheFormOfItsLog) {
  const std::string journal = "Jan 01 08:00:00 host app[12]: ";
  EXPECT_EQ(symbolize(journal + caller() + "\r\n").out, journal + caller() + calls("\r\n" + journal) + "\r\n");
  const std::string coloured = "\033[36mweb-1 |\033[0m";
  EXPECT_EQ(symbolize(coloured + caller() + "\033[m\n").out,
            coloured + caller() + "\033[m" + calls("\n" + coloured, "\033[0m") + "\n");
  EXPECT_EQ(symbolize(caller() + "#012" + caller()).out, caller() + calls("#012") + "#012" + caller() + calls("#012"));
  std::string marked = caller();
  marked.insert(marked.find("build-id") + 5, "\033[01;31m\033[K");
  EXPECT_EQ(symbolize(marked).out, marked + calls("\n"));
}

TEST_F(ReportOnInput, StaysJson) {
  const auto entry = [](const std::string& text) { return nlohmann::json{{"log", text}, {"z", "\""}}.dump() + "\n"; };
  EXPECT_EQ(symbolize(entry(caller() + "\n" + caller())).out,
            entry(caller() + calls("\n") + "\n" + caller() + calls("\n")));
}

TEST_F(ReportOnInput, FromAnotherMachineIsNamedByBuildId) {
  const std::string line = frame("/no such/c++0x1 dir/app", return_address_);
  const Finished missing = symbolize(line);
  EXPECT_EQ(missing.out, line + "\n      planted::outer(void*)");
  EXPECT_THAT(missing.err, ContainsRegex("not found +/no such/c\\+\\+0x1 dir/app \\(build id " + build_id_));
  const TempFolder folder;
  output_of({"objcopy", "--only-keep-debug", program_, folder / "app.debug"});
  EXPECT_EQ(symbolize(line, {"--debug-dir", folder.path()}).out, line + calls("\n"));
}

TEST_F(ReportOnInput, UsesNoFileOfAnotherOrUnknownBuild) {
  const std::string bare = caller().substr(0, caller().find(" build-id"));
  for (const auto& [line, reason] :
       {std::pair(bare + " build-id 0123456789abcdef", "of another build"), std::pair(bare, "has no build id")}) {
    const Finished finished = symbolize(line);
    EXPECT_EQ(finished.out, line + "\n      planted::outer(void*)");
    EXPECT_THAT(finished.err, HasSubstr(reason));
  }
}

TEST_F(ReportOnInput, PassesAllElseThrough) {
  std::string log = "#0  0x00005555 in main+0x1 in /a+0x1\n#1 0x1 ?? in /a+0x11112222333344445\n\xff\033[\r";
  log += '\0' + std::string(5 << 20, '#') + caller() + "\n";
  const Finished finished = symbolize(log + caller());
  EXPECT_TRUE(finished.out == log + caller() + calls("\n"));
  EXPECT_THAT(finished.err, HasSubstr("Lines of over 1 MB"));
  EXPECT_THAT(symbolize("").err, HasSubstr("no frame"));
}

TEST_F(ReportOnInput, IsNamedBeforeTheLogEnds) {
  Process process({tool_path(), "symbolize", "-"});
  process.send(caller() + "\n" + caller().substr(0, 30));
  process.await_output("[inlined]");
  process.send(caller().substr(30));
  EXPECT_EQ(process.finish().out, caller() + calls("\n") + "\n" + caller() + calls("\n"));
}

}  // namespace
}  // namespace unspool::test
