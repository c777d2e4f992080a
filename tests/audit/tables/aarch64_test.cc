// `tables --stats` and `--write-sframe` on files for AArch64.

#include <gmock/gmock.h>

#include "audit/tables/built.h"
#include "harness/system_binaries.h"

namespace unspool::test {
namespace {

using testing::HasSubstr;

TEST(AArch64Stats, TellAFrameRecordFromASavedPair) {
  const TempFolder folder;
  output_of({"aarch64-linux-gnu-gcc", "-shared", "-nostdlib", source_path("tests/audit/tables/programs/aarch64.S"),
             "-o", folder / "a.so"});
  const Finished stats = tables({"--stats", folder / "a.so"});
  EXPECT_THAT(stats.out, HasSubstr("not set up: 80.00% of code"));
  EXPECT_THAT(stats.out, HasSubstr("16 for all"));
}

TEST(AArch64Sframe, ARewrittenProgramAndItsLibraryRunAndAgreeWithTheirCode) {
  const TempFolder folder;
  const std::string source = folder.write("a.c", "int puts(const char*); int main(void) { return puts(\"ran\") < 0; }");
  output_of({"aarch64-linux-gnu-gcc", "-O2", "-mbranch-protection=standard", source, "-o", folder / "a"});
  ASSERT_EQ(tables({"--write-sframe", folder / "copy", folder / "a"}).status, 0);
  ASSERT_EQ(tables({"--write-sframe", folder / "libc.so.6", cross_library("aarch64-linux-gnu", "libc.so.6")}).status,
            0);
  EXPECT_EQ(output_of({"qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-E", "LD_PRELOAD=" + folder / "libc.so.6",
                       folder / "copy"}),
            "ran\n");
  const std::string listing = tables({folder / "copy"}).out;
  EXPECT_THAT(listing.substr(listing.find(".sframe")), HasSubstr("x29=[cfa-16] ra=[cfa-8] signed\n"));
  const Finished checked = run({tool_path(), "check", folder / "copy"});
  EXPECT_EQ(checked.status, 0) << checked;
}

}  // namespace
}  // namespace unspool::test
