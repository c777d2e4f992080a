// The tool as root, on the processes and files of another user.

#include <sys/inotify.h>
#include <unistd.h>

#include "support/untrusted_path.h"
#include "symbols/workshop.h"
#include "target/module_store.h"

namespace unspool::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr uid_t nobody = 65534;

class OtherUser : public Workshop {
 protected:
  void SetUp() override {
    if (geteuid() != 0) GTEST_SKIP() << "it needs root";
    shell("chown -R 65534:65534 .");
  }

  Launch as_them() const { return {.folder = folder_.path(), .user = nobody}; }
  void they_run(const std::string& script) const { output_of({"sh", "-ec", script}, as_them()); }

  std::vector<std::string> record_theirs(const std::string& options = "", const std::string& variable = "") const {
    return warnings_of(shell(variable + " unspool record " + options +
                             " -- setpriv --reuid 65534 --regid 65534 --clear-groups ./app"));
  }

  // Its contents, or why it is not opened.
  static std::string outcome_of(const Descriptor& file) {
    return file ? contents_of(path_in_proc(file)) : strerrorname_np(errno);
  }
};

TEST_F(OtherUser, TheirLinksAreNotFollowedButRootsAre) {
  shell(
      "mkdir real; printf text >real/file; ln -s real ours; ln -s $PWD/ours/file whole; ln -s loop loop; mkfifo pipe");
  shell("ln -s theirs/file by_theirs; ln -s real/file shared; ln -P shared second_name; ln -s /proc/version kernel");
  they_run("ln -s real theirs; ln -s real/file last");
  for (const auto& [name, outcome] : std::map<std::string, std::string>{{"ours/file", "text"},
                                                                        {"whole", "text"},
                                                                        {"real/..//./ours/file", "text"},
                                                                        {"theirs/file", "ELOOP"},
                                                                        {"last", "ELOOP"},
                                                                        {"by_theirs", "ELOOP"},
                                                                        {"second_name", "ELOOP"},
                                                                        {"loop", "ENAMETOOLONG"},
                                                                        {"real/file/", "ENOTDIR"},
                                                                        {"absent", "ENOENT"},
                                                                        {"ours", "EISDIR"},
                                                                        {"pipe", "ENODEV"},
                                                                        {"kernel", "ENODEV"}}) {
    EXPECT_EQ(outcome_of(open_untrusted_path(folder_ / name)), outcome) << name;
  }
  EXPECT_EQ(outcome_of(open_regular_file(folder_ / "last")), "text");
}

TEST_F(OtherUser, NoPathLeavesAContainersRoot) {
  shell(
      "mkdir -p box/in; printf outer >file; printf inner >box/file; cd box/in; ln -s /file whole; ln -s ../../file up");
  shell("ln -s $PWD/file box/host");
  folder_.write("box.c", R"(#include <unistd.h>
    int main(void) { char c; return chroot("box") != 0 || write(1, "ready", 5) < 0 || read(0, &c, 1) < 0; })");
  shell("gcc box.c -o boxed");
  Process boxed({"./boxed"}, launch_);
  boxed.await_output("ready");
  const std::string root = "/proc/" + std::to_string(boxed.pid()) + "/root";
  for (const std::string path : {"/in/whole", "/in/up", "/../file", "/host"}) {
    const char* outcome = path == "/host" ? "ENOENT" : "inner";
    EXPECT_EQ(outcome_of(open_untrusted_path(root + path)), outcome) << path;
    EXPECT_EQ(outcome_of(open_untrusted_path(hold(root), path)), outcome) << path;
  }
}

TEST_F(OtherUser, AMappedFileIsFoundWithoutOpeningWhatTheirLinkNames) {
  shell("cp /bin/cat program; cp /bin/cat private; chmod 600 private");
  Process theirs({"./program"}, {.folder = folder_.path(), .input = "ready", .user = nobody});
  theirs.await_output("ready");
  const std::vector<target::MappingInfo> mappings = target::read_mappings(theirs.pid());
  target::MappingInfo mapping = *std::ranges::find_if(mappings, &target::MappingInfo::executable);
  mapping.build_id = binary::Binary::open(mapping.path)->build_id();
  they_run("ln -s private link");
  mapping.path = folder_ / "link";

  const Descriptor watcher(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  ASSERT_GE(inotify_add_watch(watcher.get(), (folder_ / "private").c_str(), IN_ACCESS), 0);
  target::ModuleStore store;
  EXPECT_NE(store.find(theirs.pid(), mapping)->binary, nullptr);
  char events[256];
  EXPECT_EQ(read(watcher.get(), events, sizeof events), -1);
}

TEST_F(OtherUser, DebugDataIsReadFromTheirFilesButNotThroughTheirLinks) {
  const std::pair<const char*, const char*> cases[] = {
      {"gcc -g -O2 main.c work.c -o app; objcopy --only-keep-debug app part; strip -g app;"
       "objcopy --add-gnu-debuglink=part app",
       "part"},
      {"gcc -g -O2 main.c work.c -o app; cp app twin; dwz -m common app twin", "common"},
      {"gcc -g -O2 -gsplit-dwarf main.c work.c -o app", "app-work.dwo"}};
  for (const auto& [build, part] : cases) {
    they_run(build);
    EXPECT_THAT(record_theirs(), IsEmpty());
    EXPECT_EQ(commonest_path(), with_inlined_calls) << part;
    they_run(std::string("mv ") + part + " moved; ln -s moved " + part);
    EXPECT_THAT(record_theirs(), ElementsAre(HasSubstr(std::string(part) + " is not read, since it lies behind")));
    EXPECT_EQ(commonest_path(), without_inlined_calls) << part;
  }
  EXPECT_THAT(record_theirs("", "export SUDO_UID=65534;"), IsEmpty());
  EXPECT_EQ(commonest_path(), with_inlined_calls);
}

TEST_F(OtherUser, WithoutPrivilegeAnyonesLinkIsFollowed) {
  build_stripped();
  shell(
      "objcopy --add-gnu-debuglink=app.debug app; mv app.debug moved; ln -s moved app.debug; chown -h 4242 app.debug");
  folder_.copy(tool_path(), "tool");
  they_run("DEBUGINFOD_URLS= ./tool record -- ./app");
  EXPECT_EQ(commonest_path(), with_inlined_calls);
}

TEST_F(OtherUser, NothingIsWrittenThroughTheirLinks) {
  shell("mkdir private; printf kept >private/file");
  they_run("ln -s private/file a.db; ln -s private out; ln -s private/file b.html");
  for (const std::string output : {"a.db", "out/c.db"})
    EXPECT_THAT(shell("! unspool record -o " + output + " -- true").err, HasSubstr("a symbolic link of another user"));
  EXPECT_THAT(shell("unspool record -o b.db -- true").err, HasSubstr("b.html is left alone"));
  they_run("ln -s /dev/null d.html");
  EXPECT_THAT(shell("! unspool report -o d.html b.db").err, HasSubstr("a symbolic link of another user"));
  EXPECT_EQ(shell("ls -A private; cat private/file").out, "file\nkept");
}

}  // namespace
}  // namespace unspool::test
