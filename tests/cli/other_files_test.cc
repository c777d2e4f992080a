// Files that the user has not named, and other recorders on the same path.

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <filesystem>
#include <list>

#include "cli/recorder.h"
#include "harness/server.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class OtherFiles : public testing::Test {
 protected:
  std::string contents(const char* name) const { return contents_of(recorder.folder() / name); }
  Finished tool(Words arguments) {
    arguments.insert(arguments.begin(), tool_path());
    return run(arguments, recorder.launch());
  }

  Recorder recorder{User::current, "signal"};
  const TempFolder& folder = recorder.folder();
};

TEST_F(OtherFiles, TheUsersPageStaysAndOursIsReplaced) {
  const std::string mine = "<!DOCTYPE html>\n<title>unspool</title>\nmine";
  folder.write("index.html", mine);
  for (const char* marker : {"first-run", "second-run"}) {
    EXPECT_THAT(recorder.run({"-o", "index.db", "--", "true", marker}).err,
                AllOf(HasSubstr("flame graph index-1.html"), HasSubstr("index.html is left alone")));
    EXPECT_THAT(contents("index-1.html"), HasSubstr(marker));
  }
  EXPECT_EQ(contents("index.html"), mine);
}

TEST_F(OtherFiles, APageThatTheCommandWritesStays) {
  ASSERT_EQ(recorder.run({"-o", "index.db", "--", "true"}).status, 0);
  ASSERT_EQ(recorder.run({"-o", "index.db", "--", "sh", "-c", "printf mine >index.html"}).status, 0);
  EXPECT_EQ(contents("index.html"), "mine");
}

TEST_F(OtherFiles, AFolderAPipeAndALinkInThePagesPlaceStay) {
  std::filesystem::create_directory(folder / "x.html");
  ASSERT_EQ(mkfifo((folder / "x-1.html").c_str(), 0600), 0);
  std::filesystem::create_symlink("nothing", folder / "x-2.html");
  EXPECT_THAT(recorder.run({"-o", "x.db", "--", "true"}).err, HasSubstr("flame graph x-3.html"));
}

// These are the lines by which a page of version 0.1.0 is known, whatever pages come to look like.
TEST_F(OtherFiles, APageOfTheFirstReleaseIsOurs) {
  folder.write("unspool.html", R"(<!DOCTYPE html>
      content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<title>unspool</title>
<style>
)");
  ASSERT_EQ(recorder.run({"--", "true", "new-run"}).status, 0);
  EXPECT_THAT(contents("unspool.html"), HasSubstr("new-run"));
}

TEST_F(OtherFiles, TheDefaultNameReplacesOnlyARecording) {
  folder.write("unspool.db", "mine");
  EXPECT_THAT(recorder.run({"--", "true"}).err, HasSubstr("'unspool.db' is not a recording"));
  EXPECT_THAT(tool({"trace", "-f", "main", "--", "true"}).err, HasSubstr("'unspool.db' is not a recording"));
  EXPECT_EQ(contents("unspool.db"), "mine");
  EXPECT_EQ(recorder.run({"-o", "unspool.db", "--", "true"}).status, 0);
}

TEST_F(OtherFiles, ThoseWithTheNamesOfSqlitesOwnStay) {
  ASSERT_EQ(recorder.run({"-o", "work", "--", "true"}).status, 0);
  for (const std::string suffix : {"-journal", "-wal", "-shm"}) {
    for (const Words& command : {Words{"record", "-o", "work", "--", "true"}, Words{"symbolize", "work"},
                                 Words{"agent", "--cgroup", folder.path(), "--store", "store"}}) {
      const std::string name = (command[0] == "agent" ? "store" : "work") + suffix;
      folder.write(name, "my notes");
      const Finished finished = tool(command);
      EXPECT_EQ(finished.status, 2);
      EXPECT_THAT(finished.err, HasSubstr(name + "', which is some other file"));
      EXPECT_EQ(contents(name.c_str()), "my notes");
      std::filesystem::remove(folder / name);
    }
  }
}

using TwoRecorders = OtherFiles;

// Whichever of them gets the path holds it until it is told to end.
TEST_F(TwoRecorders, ThatStartAtOnceNeverBothRun) {
  std::list<Process> recorders;
  for (int i = 0; i < 6; ++i) {
    const std::string id = std::to_string(i);
    Words command = recorder.command({"--", "sh", "-c", "echo " + id + " >>ran; read line", "recorder-" + id});
    command.insert(command.begin(), {"sh", "-c", R"("$@" || echo >>refused; read line)", "sh"});
    recorders.emplace_back(command, recorder.launch());
  }
  const auto lines_in = [&](const char* name) {
    return std::filesystem::exists(folder / name) ? std::ranges::count(contents(name), '\n') : 0;
  };
  recorders.front().await([&] { return lines_in("ran") + lines_in("refused") == 6; });
  ASSERT_EQ(lines_in("ran"), 1);
  for (Process& process : recorders) process.finish();
  const std::string winner = "recorder-" + contents("ran").substr(0, 1);
  EXPECT_THAT(tool({"report", "--format", "json"}).out, HasSubstr(winner));
  EXPECT_THAT(contents("unspool.html"), HasSubstr(winner));
}

TEST_F(TwoRecorders, TheSecondIsRefusedWhileTheFirstAttachesNames) {
  CannedServer server;
  server.answer(404, "");
  server.hold(true);
  Launch asking = recorder.launch();
  asking.environment = {"DEBUGINFOD_URLS=" + server.url(), "DEBUGINFOD_CACHE_PATH=" + folder / "cache", "no_proxy=*"};
  Process first(recorder.command({"--", "sh", "-c", "i=0; while [ $i -lt 99999 ]; do i=$((i + 1)); done", "first-run"}),
                asking);
  first.await([&] { return server.requests() > 0; });

  std::filesystem::create_symlink("unspool.db", folder / "link.db");
  EXPECT_THAT(recorder.run({"-o", "link.db", "--", "true"}).err, HasSubstr("another unspool"));
  EXPECT_THAT(tool({"symbolize"}).err, HasSubstr("another unspool"));
  EXPECT_EQ(recorder.run({"-o", "other.db", "--", "true"}).status, 0);

  server.hold(false);
  EXPECT_EQ(first.finish().status, 0);
  EXPECT_THAT(tool({"report", "--format", "json"}).out, HasSubstr("first-run"));
  EXPECT_THAT(contents("unspool.html"), HasSubstr("first-run"));
}

}  // namespace
}  // namespace unspool::test
