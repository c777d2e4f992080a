#include <gmock/gmock.h>

#include "sources/perf_data/reading.h"
#include "sources/perf_data/recorded_kernel.h"

namespace unspool::test {
namespace {

using sources::perf_data::RecordedKernel;
using target::KernelIdentity;

class Kernel : public testing::Test {
 protected:
  static KernelIdentity recorded_at(uint64_t text, const std::string& build_id, const std::string& release = "6.1") {
    return {build_id,
            release,
            {{.start = text, .end = text + 0x3000, .offset = text, .path = "[kernel.kallsyms]_text"},
             {.start = 0x900000, .end = 0x901000, .path = "/lib/modules/6.1/snd-pcm.ko.xz"}}};
  }

  std::string name_in(const KernelIdentity& recorded, uint64_t address) const {
    return std::string(RecordedKernel(recorded, {"aa11", "6.1"}, running).find(address));
  }

  TempFolder folder;
  std::string running = folder.write("running",
                                     "100000 T _text\n101000 T first\n102000 t second\n103000 T _etext\n"
                                     "900010 t play\t[snd_pcm]\n910000 t other\t[ext4]\n");
};

TEST_F(Kernel, TheSameBuildIsNamedWhereverItWasLoaded) {
  EXPECT_EQ(name_in(recorded_at(0x100000, "aa11"), 0x101004), "first");
  EXPECT_EQ(name_in(recorded_at(0x500000, "aa11"), 0x502004), "second");
}

TEST_F(Kernel, AnotherBuildIsNamedOnlyFromItsOwnList) {
  KernelIdentity other = recorded_at(0x100000, "bb22");
  EXPECT_EQ(name_in(other, 0x101004), "");
  other.saved_symbols = folder.write("saved", "700000 T _text\n701000 T its_own\n");
  EXPECT_EQ(name_in(other, 0x101004), "its_own");
}

TEST_F(Kernel, WithNoBuildIdOnlyTheSameBootWillDo) {
  EXPECT_EQ(name_in(recorded_at(0x100000, ""), 0x101004), "first");
  EXPECT_EQ(name_in(recorded_at(0x500000, ""), 0x501004), "");
  EXPECT_EQ(name_in(recorded_at(0x100000, "", "5.4"), 0x101004), "");
  KernelIdentity unnamed = recorded_at(0x100000, "", "");
  EXPECT_EQ(name_in(unnamed, 0x101004), "first");
  unnamed.mappings[0].end += 0x1000;
  EXPECT_EQ(name_in(unnamed, 0x101004), "");
}

TEST_F(Kernel, AModuleIsNamedOnlyWhereItStillLies) {
  KernelIdentity recorded = recorded_at(0x100000, "aa11");
  EXPECT_EQ(name_in(recorded, 0x900020), "play");
  EXPECT_EQ(name_in(recorded, 0x910020), "");
  recorded.mappings[1].path = "/lib/modules/6.1/xfs.ko";
  EXPECT_EQ(name_in(recorded, 0x900020), "");
}

TEST_F(Kernel, NamesAreThoseThatPerfGives) {
  const Home home;
  home.record("-N -g dd if=/dev/urandom of=/dev/null bs=64k count=400");
  const std::string hottest =
      home.shell(
              "perf script -i perf.data -G -F ip,sym | awk '$1 ~ /^ffff/ && $2 != \"[unknown]\" {print $2}' |"
              "sort | uniq -c | sort -rn | awk 'NR == 1 {printf \"%s\", $2}'")
          .out;
  if (hottest.empty()) GTEST_SKIP() << "needs the privilege to sample the kernel and to read its symbols";
  const Report report = home.report("perf.data");
  EXPECT_THAT(report.out, testing::HasSubstr(";" + hottest.substr(0, hottest.find('.')) + " "));
}

}  // namespace
}  // namespace unspool::test
