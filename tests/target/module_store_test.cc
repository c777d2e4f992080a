// A mapping that is known only by its inode gets the file's contents of that moment, or none.

#include "target/module_store.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>

#include "harness/files.h"
#include "support/clock.h"

namespace unspool::target {
namespace {

class MappedFile : public testing::Test {
 protected:
  static constexpr pid_t gone = INT32_MAX;

  // As an event would tell of it now. File times lag by up to a scheduler tick.
  MappingInfo map() const {
    struct stat status = {};
    EXPECT_EQ(stat(path.c_str(), &status), 0);
    MappingInfo mapping = {
        .path = path, .inode = status.st_ino, .device = status.st_dev, .mapped_ns = now_ns() + millisecond};
    usleep(50'000);
    return mapping;
  }

  void overwrite() const { folder.write("program", test::contents_of("/bin/false")); }

  test::TempFolder folder;
  std::string path = folder.copy("/bin/true", "program");
  ModuleStore store;
};

TEST_F(MappedFile, ThatWasOverwrittenSinceIsNotUsed) {
  const MappingInfo mapping = map();
  const auto modified = std::filesystem::last_write_time(path);
  overwrite();
  std::filesystem::last_write_time(path, modified);
  EXPECT_EQ(store.find(gone, mapping)->binary, nullptr);
}

TEST_F(MappedFile, ThatIsMappedAgainHasItsNewContents) {
  EXPECT_EQ(store.find(gone, map())->build_id, binary::Binary::open("/bin/true")->build_id());
  overwrite();
  EXPECT_EQ(store.find(gone, map())->build_id, binary::Binary::open("/bin/false")->build_id());
}

TEST_F(MappedFile, ThatIsKnownOutlastsItsDeletion) {
  const Module* first = store.find(gone, map());
  const MappingInfo again = map();
  std::filesystem::remove(path);
  EXPECT_EQ(store.find(gone, again), first);
}

}  // namespace
}  // namespace unspool::target
