// `tables --stats` and `--sizes`.

#include <gmock/gmock.h>

#include <filesystem>
#include <sstream>

#include "audit/tables/built.h"
#include "harness/folded.h"

namespace unspool::test {
namespace {

namespace fs = std::filesystem;
using testing::ContainsRegex;
using testing::EndsWith;
using testing::HasSubstr;

// The figures are counted by hand from the source. Its CIE has 2 instructions, so lookups in `framed` read 3, 6, 8 and
// 9 over 1, 3, 995 and 1 bytes, and in `frameless` 3, 5 and 6 over 985, 9 and 1.
TEST(Stats, CountsShapesLookupsAndTheWindow) {
  const TempFolder folder;
  const Finished stats = tables({"--stats", build_rules(folder, {"-DCOUNTED"})});
  ASSERT_EQ(stats.status, 0) << stats;
  EXPECT_THAT(stats.out, HasSubstr("2 entries, 7 rows, 6 distinct rules, 1995 bytes of code"));
  EXPECT_THAT(stats.out, ContainsRegex("cfa=sp\\+n +4 +996 "));
  EXPECT_THAT(stats.out, ContainsRegex("cfa=sp\\+n, fp saved +2 +4 "));
  EXPECT_THAT(stats.out, ContainsRegex("cfa=fp\\+n +1 +995 +49.87%"));
  EXPECT_THAT(stats.out, HasSubstr("mean 5.5, p99 8, max 9"));
  EXPECT_THAT(stats.out, HasSubstr("50.13% of code"));
  EXPECT_THAT(stats.out, HasSubstr("16 for 99%, 64 for 99.9%, 4096 for all"));
  EXPECT_THAT(stats.out, HasSubstr("64: 99.90%"));
}

TEST(Stats, NamesTheRareShapes) {
  const TempFolder folder;
  const std::string text = tables({"--stats", build_rules(folder)}).out;
  for (const char* line : {"\\(1 damaged\\)", "another register\\+n +2 ", "\\[register\\+n\\] +1 ", "or none +2 +3 ",
                           "elsewhere +5 ", "signal frame +1 ", "outermost frame +1 "}) {
    EXPECT_THAT(text, ContainsRegex(line));
  }
}

uint64_t section_size(const std::string& file, const std::string& name) {
  const std::string listing = output_of({"size", "-A", file});
  return std::stoull(listing.substr(listing.find("\n" + name + " ") + name.size() + 1));
}

std::vector<uint64_t> sizes_in(const std::string& line) {
  std::vector<uint64_t> sizes(4);
  std::istringstream(line) >> sizes[0] >> sizes[1] >> sizes[2] >> sizes[3];
  return sizes;
}

TEST(Sizes, AreThoseOfTheSectionsAndOfTheTableThatIsWritten) {
  const TempFolder folder;
  const std::string file = build_rules(folder);
  for (const std::string version : {"2", "3"}) {
    ASSERT_EQ(tables({"--write-sframe", folder / "out", "--sframe-version", version, file}).status, 0);
    EXPECT_THAT(sizes_in(split(tables({"--sizes", "--sframe-version", version, file}).out, '\n').at(1)),
                testing::ElementsAre(fs::file_size(file), section_size(file, ".text"),
                                     section_size(file, ".eh_frame") + section_size(file, ".eh_frame_hdr"),
                                     section_size(folder / "out", ".sframe")));
  }
}

TEST(Sizes, CountEachBinaryOfAFolderOnce) {
  const TempFolder folder;
  const std::string file = build_rules(folder, {"-DCOUNTED"});
  fs::create_directory(folder / "inner");
  folder.copy(file, "inner/copy");
  folder.write("text", "no binary");
  fs::create_hard_link(file, folder / "second-name");
  fs::create_symlink(file, folder / "link");
  fs::create_directory_symlink(folder.path(), folder / "inner/loop");

  const Finished sizes = tables({"--sizes", folder.path(), folder / "link"});
  EXPECT_EQ(sizes.status, 0);
  EXPECT_EQ(sizes.err, "");
  const Words lines = split(sizes.out, '\n');
  EXPECT_THAT(lines.at(3), EndsWith("all 2 files"));
  std::vector<uint64_t> doubled = sizes_in(lines[1]);
  for (uint64_t& size : doubled) size *= 2;
  EXPECT_EQ(sizes_in(lines[3]), doubled);

  const Finished with_text = tables({"--sizes", folder / "text", file});
  EXPECT_EQ(with_text.status, 2);
  EXPECT_THAT(with_text.err, HasSubstr("not an ELF file"));
  EXPECT_THAT(with_text.out, HasSubstr(file));
}

}  // namespace
}  // namespace unspool::test
