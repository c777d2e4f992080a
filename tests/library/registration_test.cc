// Generated code with tables of its own.

#include <dlfcn.h>
#include <gmock/gmock.h>
#include <sys/mman.h>

#include <cerrno>
#include <cstring>
#include <thread>

#include "harness/bytes.h"
#include "library/walks.h"
#include "unwind/bytes/sanitizers.h"

namespace unspool::test {
namespace {

#ifdef EMULATED
constexpr int slowdown = 10;
#else
constexpr int slowdown = is_sanitized ? 10 : 1;
#endif

constexpr size_t page_bytes = 4096;

// Anonymous memory with a library's code and .eh_frame at their own distances, as a JIT linker would load them.
class CopiedTwin {
 public:
  CopiedTwin() : memory_(static_cast<char*>(mmap(nullptr, size, all_access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {}
  CopiedTwin(const CopiedTwin&) = delete;
  CopiedTwin& operator=(const CopiedTwin&) = delete;
  ~CopiedTwin() { munmap(memory_, size); }

  void load(const std::string& name) {
    void* library = dlopen(local_program(name).c_str(), RTLD_NOW);
    char* const code = static_cast<char*>(dlsym(library, "twin_hop"));
    dl_find_object found;
    ASSERT_EQ(_dl_find_object(code, &found), 0);
    char* const start = static_cast<char*>(found.dlfo_map_start);
    char* const pointer = static_cast<char*>(found.dlfo_eh_frame) + 4;
    int32_t distance = 0;
    std::memcpy(&distance, pointer, sizeof distance);
    char* const original = pointer + distance;
    size_t table_size = 0;
    for (uint32_t length = 1; length != 0; table_size += sizeof length + length)
      std::memcpy(&length, original + table_size, sizeof length);
    table = static_cast<char*>(std::memcpy(memory_ + (original - start), original, table_size));
    hop = reinterpret_cast<hop_function*>(std::memcpy(memory_ + (code - start), code, 256));
    __builtin___clear_cache(memory_, memory_ + size);
    dlclose(library);
  }

  hop_function* hop = nullptr;
  char* table = nullptr;

 private:
  static constexpr size_t size = 1 << 20;
  static constexpr int all_access = PROT_READ | PROT_WRITE | PROT_EXEC;

  char* memory_;
};

TEST(RegisteredTable, GivesItsOwnRuleAndNeverItsPredecessors) {
  CopiedTwin twin;
  void* const root = __builtin_return_address(0);
  for (int round = 0; round < 6; ++round) {
    const bool is_large = round % 2 != 0;
    twin.load(is_large ? "libtwin_56_none.so" : "libtwin_24_none.so");
    ASSERT_EQ(unspool_register_eh_frame(twin.table), 0);
    unspool_set_caching(caching_modes[round / 2]);
    at_end_of({{hop_of_32_bytes}, {twin.hop, reinterpret_cast<uintptr_t>(root)}}, [&] {
      for (int repeat = 0; repeat < 3; ++repeat) {
        const Walk walk = walk_from();
        const size_t caller = walk.index_in(twin.hop) + 1;
        EXPECT_EQ(walk.index_in(hop_of_32_bytes, call_within), caller);
        EXPECT_EQ(walk.frames.at(caller).method, UNSPOOL_METHOD_DWARF);
        EXPECT_EQ(walk.end, UNSPOOL_END_COMPLETE);
      }
    });
    unspool_unregister_eh_frame(twin.table);
  }
  unspool_set_caching(UNSPOOL_CACHE_ALL);
}

// A table for `count` functions at addresses that hold nothing. Its CIE makes each of them the outermost.
Bytes table_of_roots(uint64_t first, uint64_t count) {
  constexpr uint8_t return_column = has_link_register ? 1 : 16;
  Bytes table = hex("0c000000 00000000 01 00 01 78") + Bytes{return_column, 0x07, return_column, 0};
  for (uint64_t i = 0; i < count; ++i) {
    const Bytes fde = hex("14000000") + little_endian(table.size() + 4, 4) + little_endian(first + 1024 * i, 8) +
                      little_endian(8 + 4 * (i % 200), 8);
    table.insert(table.end(), fde.begin(), fde.end());
  }
  return table + hex("00000000");
}

bool is_known_as_root(uint64_t address) {
  const uint64_t stack[4] = {};
  const unspool_start start = {.pc = reinterpret_cast<void*>(address + 4), .sp = stack};
  void* pcs[4];
  unspool_end end = UNSPOOL_END_STOPPED;
  unspool_capture(&start, pcs, 4, &end);
  return end == UNSPOOL_END_COMPLETE;
}

TEST(RegisteredTable, CoversEachOfManyFunctionsAndNoGapWhileOtherThreadsRegister) {
  const auto check = [](uint64_t first) {
    constexpr uint64_t count = 3000 / slowdown;
    const Bytes table = table_of_roots(first, count);
    for (const bool is_registered : {true, false, true, false}) {
      if (is_registered) {
        ASSERT_EQ(unspool_register_eh_frame(table.data()), 0);
      } else {
        unspool_unregister_eh_frame(table.data());
      }
      for (uint64_t i = 0; i < count; ++i) {
        const uint64_t last = first + 1024 * i + 4 + 4 * (i % 200);
        ASSERT_EQ(is_known_as_root(first + 1024 * i), is_registered) << i;
        ASSERT_EQ(is_known_as_root(last), is_registered) << i;
        ASSERT_FALSE(is_known_as_root(last + 4)) << i;
      }
    }
  };
  std::vector<std::jthread> threads;
  for (uint64_t number = 1; number <= 3; ++number) threads.emplace_back(check, 0x1234'0000'0000 + (number << 24));
}

TEST(RegisteredTable, IsRefusedWholeIfItIsDamaged) {
  constexpr uint64_t first = 0x1234'0000'0000;
  const Bytes sound = table_of_roots(first, 8);
  auto* const memory =
      static_cast<uint8_t*>(mmap(nullptr, 3 * page_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_EQ(mprotect(memory + page_bytes, page_bytes, PROT_READ | PROT_WRITE), 0);
  uint8_t* const table = memory + 2 * page_bytes - sound.size();
  EXPECT_EQ(unspool_register_eh_frame(nullptr), EINVAL);
  EXPECT_EQ(unspool_register_eh_frame(memory), EINVAL);
  int refused = 0;
  uint64_t random = 0;
  for (int trial = 0; trial < 2000 / slowdown; ++trial) {
    std::ranges::copy(sound, table);
    table[next_random(&random) % sound.size()] = static_cast<uint8_t>(next_random(&random));
    const int error = unspool_register_eh_frame(table);
    const bool is_known = is_known_as_root(first);
    ASSERT_TRUE(error == 0 || (error == EINVAL && !is_known)) << trial;
    refused += error != 0 ? 1 : 0;
    unspool_unregister_eh_frame(table);
  }
  EXPECT_GT(refused, 500 / slowdown);
  munmap(memory, 3 * page_bytes);
}

}  // namespace
}  // namespace unspool::test
