// A mapping that is known only by its inode gets the file's contents of that moment, or none.

#include "target/module_store.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <algorithm>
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
  const std::shared_ptr<Module> first = store.find(gone, map());
  const MappingInfo again = map();
  std::filesystem::remove(path);
  EXPECT_EQ(store.find(gone, again), first);
}

bool is_open(const std::string& path) {
  std::error_code ignored;
  const std::filesystem::directory_iterator descriptors("/proc/self/fd");
  return std::any_of(begin(descriptors), end(descriptors),
                     [&](const auto& entry) { return std::filesystem::equivalent(entry, path, ignored); });
}

TEST_F(MappedFile, IsClosedAMinuteAfterItsLastUse) {
  const MappingInfo mapping = map();
  std::shared_ptr<Module> module = store.find(gone, mapping);
  const Module first = {.index = module->index, .key_base = module->key_base};
  store.forget_unused(100 * second);
  store.forget_unused(200 * second);
  module.reset();
  store.forget_unused(300 * second);
  store.forget_unused(359 * second);
  EXPECT_EQ(store.find(gone, mapping)->index, first.index);
  store.forget_unused(400 * second);
  EXPECT_TRUE(is_open(path));
  store.forget_unused(460 * second);
  EXPECT_FALSE(is_open(path));
  EXPECT_THAT(store.modules(), testing::IsEmpty());

  module = store.find(gone, mapping);
  EXPECT_NE(module->binary, nullptr);
  EXPECT_GT(module->index, first.index);
  EXPECT_GT(module->key_base, first.key_base + std::filesystem::file_size(path));
}

}  // namespace
}  // namespace unspool::target
