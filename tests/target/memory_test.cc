#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "target/live_memory.h"
#include "target/memory.h"

namespace unspool::target {
namespace {

template <size_t Size>
Region region_at(uint64_t address, const std::array<uint64_t, Size>& words) {
  return {reinterpret_cast<const uint8_t*>(words.data()), sizeof words, address};
}

// Each word holds its own address.
struct CountingMemory final : Memory {
  Region view(uint64_t address, std::span<uint8_t> buffer) override {
    ++views;
    std::memcpy(buffer.data(), &address, sizeof address);
    return {buffer.data(), sizeof address, address};
  }

  int views = 0;
};

TEST(LiveMemory, ReadsUpToAnUnreadablePage) {
  const size_t page = getpagesize();
  auto* bytes =
      static_cast<uint8_t*>(mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_EQ(mprotect(bytes + page, page, PROT_NONE), 0);
  std::copy_n("last", 4, bytes + page - 4);
  const uint64_t end = reinterpret_cast<uint64_t>(bytes) + page;

  LiveMemory memory(getpid());
  std::array<uint8_t, 16> buffer;
  const Region found = memory.read(end - 4, buffer);
  EXPECT_EQ(found.size, 4);
  EXPECT_TRUE(found.matches(end - 4, "last"));
  EXPECT_EQ(memory.read_value<char>(end - 1), 't');
  EXPECT_EQ(memory.read_value<uint64_t>(end - 4), std::nullopt);
  EXPECT_TRUE(memory.read(end, buffer).empty());
  munmap(bytes, 2 * page);
}

TEST(CopiedMemory, GivesEachPartOfTheSnapshotAndNothingBetween) {
  const std::array<uint64_t, 2> low = {1, 2};
  const std::array<uint64_t, 2> high = {3, 4};
  const Snapshot snapshot = {.stack = region_at(0x1000, low), .more_stack = {region_at(0x9000, high)}};
  CopiedMemory memory(snapshot);
  EXPECT_EQ(memory.read_value<uint64_t>(0x1008), 2);
  EXPECT_EQ(memory.read_value<uint64_t>(0x1010), std::nullopt);

  std::array<uint8_t, 16> buffer = {};
  EXPECT_EQ(memory.read(0x9008, buffer).size, 8);
  EXPECT_EQ(buffer[0], 4);
}

TEST(StackReader, AsksOtherMemoryOnlyForWhatTheSnapshotLacks) {
  const std::array<uint64_t, 2> words = {1, 2};
  const Snapshot snapshot = {.stack = region_at(0x1000, words)};
  CountingMemory rest;
  CopiedMemory memory(snapshot, &rest);
  std::array<uint8_t, 8> buffer;
  StackReader stack(memory, snapshot.stack, buffer);

  std::vector<uint64_t> found;
  for (const uint64_t address : {0x1008, 0x1010, 0x1010, 0x1000})
    ASSERT_TRUE(stack.read(address, found.emplace_back()));
  EXPECT_THAT(found, testing::ElementsAre(2, 0x1010, 0x1010, 1));
  EXPECT_EQ(rest.views, 1);
}

}  // namespace
}  // namespace unspool::target
