#include "support/file_bytes.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>

#include "harness/files.h"

namespace unspool::test {
namespace {

TEST(FileBytes, StayReadableWhenTheFileIsCutShort) {
  for (const int size : {100'000, 4'000'000}) {
    const TempFolder folder;
    const std::string path = folder.write("file", std::string(size, 'x'));
    std::filesystem::last_write_time(path, std::filesystem::last_write_time(path) - std::chrono::hours(1));
    const auto file = FileBytes::load(open_regular_file(path));
    ASSERT_NE(file, nullptr);
    EXPECT_FALSE(file->was_overwritten());

    std::filesystem::resize_file(path, 5000);
    const bool is_mapped = size > 1'000'000;
    const uint8_t* bytes = file->bytes().data;
    EXPECT_EQ(std::count(bytes, bytes + size, 'x'), is_mapped ? 5000 : size);
    EXPECT_EQ(std::count(bytes, bytes + size, 0), is_mapped ? size - 5000 : 0);
    EXPECT_EQ(file->was_overwritten(), is_mapped);
  }
}

}  // namespace
}  // namespace unspool::test
