// Every command finds a binary's files in the same places.

#include <unistd.h>

#include "symbols/workshop.h"

namespace unspool::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// The script moves the debug data of `app` into ./box, to where only that root leads to it.
struct Layout {
  const char* name;
  const char* flags;
  const char* script;
};

void PrintTo(const Layout& layout, std::ostream* stream) { *stream << layout.name; }

class InAnotherRoot : public Workshop, public testing::WithParamInterface<Layout> {
 protected:
  // The program is at $PWD/app in the box, as it was outside.
  void fill_box() const {
    shell(std::string("home=box$PWD; debug=box/usr/lib/debug; mkdir -p $home $debug;") + GetParam().script +
          "; mv app $home");
  }

  void build_static() const { build(std::string("gcc -static -Wl,--build-id ") + GetParam().flags); }
};

TEST_P(InAnotherRoot, DebugDataIsFoundInAContainer) {
  if (run({"unshare", "--mount", "true"}).status != 0) GTEST_SKIP() << "no right to mount";
  shell("sed -i 's|CLOCKS_PER_SEC / 20|CLOCKS_PER_SEC|' main.c");  // the container must last until its mapping is read
  build_static();
  fill_box();
  const Finished finished = shell(R"(mkdir box/old
      unspool record -- unshare --mount sh -ec "mount --bind box box; pivot_root box box/old; exec $PWD/app")");
  EXPECT_THAT(warnings_of(finished), IsEmpty());
  EXPECT_EQ(commonest_path(), with_inlined_calls);
}

TEST_P(InAnotherRoot, DebugDataIsFoundInASysroot) {
  build_static();
  shell("perf record -q -N -o perf.data -e cpu-clock:u --call-graph dwarf ./app");
  fill_box();
  EXPECT_EQ(commonest_path("--sysroot box perf.data"), with_inlined_calls);
}

INSTANTIATE_TEST_SUITE_P(
    , InAnotherRoot,
    testing::Values(Layout{"BuildId", "-g",
                           "id=$(readelf -n app | sed -n 's|.*Build ID: \\(..\\)|\\1/|p');"
                           "mkdir -p $debug/.build-id/${id%/*};"
                           "objcopy --only-keep-debug app $debug/.build-id/$id.debug; strip app"},
                    Layout{"DebugLink", "-g",
                           "objcopy --only-keep-debug app $home/part; strip app;"
                           "objcopy --add-gnu-debuglink=$home/part app"},
                    Layout{"Dwz", "-g", "cp app twin; dwz -m $debug/common -M /usr/lib/debug/common app twin"},
                    Layout{"Dwo", "-g -gsplit-dwarf", "mv *.dwo $home"},
                    Layout{"Dwp", "-gdwarf-4 -gsplit-dwarf", "dwp -o $home/app.dwp *.dwo; rm *.dwo"}),
    [](const auto& test) { return test.param.name; });

using Finder = Workshop;

TEST_F(Finder, TakesABinaryByItsNameAloneFromASysrootEvenWithoutABuildId) {
  build();
  shell(
      "perf record -q -N --no-buildid -o perf.data -e cpu-clock:u --call-graph dwarf ./app; mkdir flat; cp app flat; "
      "rm app");
  EXPECT_EQ(commonest_path("--sysroot flat perf.data"), with_inlined_calls);
  EXPECT_THAT(shell("unspool report --sysroot flat perf.data --format folded").err, HasSubstr("Used unchecked"));
  shell("cp /bin/sh flat/app");
  EXPECT_THAT(shell("unspool report --sysroot flat perf.data --format folded").err, HasSubstr("of another size"));
}

TEST_F(Finder, UnwindsAPerfDataWithABinaryFromADebugFolder) {
  build();
  shell("perf record -q -N -o perf.data -e cpu-clock:u --call-graph dwarf ./app; mkdir store; mv app store/renamed");
  EXPECT_EQ(commonest_path("--debug-dir store perf.data"), with_inlined_calls);
}

TEST_F(Finder, TakesDwoFilesFromBesideTheBinaryOrFromADebugFolder) {
  shell("mkdir made store; cd made; gcc -g -O2 -gsplit-dwarf ../main.c ../work.c -o app; mv * ..");
  EXPECT_THAT(record(), IsEmpty());
  EXPECT_EQ(commonest_path(), with_inlined_calls);
  shell("mv *.dwo store");
  EXPECT_THAT(record("--debug-dir store"), IsEmpty());
  EXPECT_EQ(commonest_path(), with_inlined_calls);
}

TEST_F(Finder, PassesOverAPackageOfAnotherBuild) {
  shell("gcc -gdwarf-4 -gsplit-dwarf -O0 main.c work.c -o app; dwp -o app.dwp *.dwo");
  build("gcc -gdwarf-4 -gsplit-dwarf");
  EXPECT_THAT(record(), IsEmpty());
  EXPECT_EQ(commonest_path(), with_inlined_calls);
  shell("rm *.dwo");
  EXPECT_THAT(record(), ElementsAre(HasSubstr("app.dwp is damaged, or of another build")));
  EXPECT_EQ(commonest_path(), without_inlined_calls);
  shell("objcopy --remove-section .debug_cu_index app.dwp");
  EXPECT_THAT(record(), ElementsAre(HasSubstr("app.dwp has no readable index")));
}

TEST_F(Finder, TakesTheRightPackageFromADebugFolderThoughAnOldOneLiesBesideTheBinary) {
  shell("gcc -gdwarf-4 -gsplit-dwarf -O0 main.c work.c -o app; dwp -o app.dwp *.dwo");
  build("gcc -gdwarf-4 -gsplit-dwarf");
  shell("mkdir store; dwp -o store/app.dwp *.dwo; rm *.dwo");
  EXPECT_THAT(record("--debug-dir store"), IsEmpty());
  EXPECT_EQ(commonest_path(), with_inlined_calls);
}

TEST_F(Finder, TellsApartLongBuildIdsThatBeginAlike) {
  const std::string compiler = "gcc -g -Wl,--build-id=0x" + std::string(40, 'a');
  build_stripped(compiler + "01");
  shell("mkdir store; mv app.debug store");
  EXPECT_THAT(shell("unspool tables --debug-dir store app").out, HasSubstr(" outer\n"));
  build_stripped(compiler + "02");
  EXPECT_THAT(shell("unspool tables --debug-dir store app").out, Not(HasSubstr(" outer\n")));
}

// `outer` is not exported. Nor is `_fini`, which has no unwind table.
TEST_F(Finder, NamesAStrippedBinaryForCheckTablesVerifyAndTrace) {
  build_stripped();
  shell(
      "cp app stripped; mkdir store; mv app.debug store/part; objcopy --strip-debug store/part mini; xz mini;"
      "objcopy --add-section .gnu_debugdata=mini.xz stripped with_mini;"
      "objcopy --add-gnu-debuglink=store/part stripped store/linked; ln -s store/linked link");
  EXPECT_THAT(shell("unspool tables app").out, Not(HasSubstr(" outer\n")));
  EXPECT_THAT(shell("unspool check --all app").out, Not(HasSubstr("_fini")));
  for (const std::string way : {"--debug-dir store ./app", "./with_mini", "./link"}) {
    SCOPED_TRACE(way);
    const std::string options = way.substr(0, way.find("./"));
    const std::string command = options + " -- " + way.substr(options.size());
    EXPECT_THAT(shell("unspool tables " + way).out, HasSubstr(" outer\n"));
    EXPECT_THAT(shell("unspool check --all " + way).out, HasSubstr("_fini"));
    EXPECT_THAT(shell("unspool verify --from outer --steps 5 " + command).out, HasSubstr("outside outer"));
    shell("unspool trace -f outer " + command);
    EXPECT_EQ(commonest_path(), without_inlined_calls);
  }
}

TEST_F(Finder, LooksInTheRootOfAProcessForAFileNamedThroughIt) {
  if (geteuid() != 0) GTEST_SKIP() << "it needs root";
  build_stripped();
  shell(
      "mkdir -p box/usr/lib/debug; objcopy --add-gnu-debuglink=app.debug app box/app; mv app.debug box/usr/lib/debug");
  folder_.write("box.c", R"(#include <unistd.h>
    int main(void) { char c; return chroot("box") != 0 || write(1, "ready", 5) < 0 || read(0, &c, 1) < 0; })");
  shell("gcc box.c -o boxed");
  Process boxed({"./boxed"}, launch_);
  boxed.await_output("ready");
  EXPECT_THAT(shell("unspool tables /proc/" + std::to_string(boxed.pid()) + "/root/app").out, HasSubstr(" outer\n"));
  EXPECT_THAT(shell("unspool tables box/app").out, Not(HasSubstr(" outer\n")));
}

}  // namespace
}  // namespace unspool::test
