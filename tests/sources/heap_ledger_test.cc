// The heap's accounts against a plain model, and the parts of the sampler that need no process.

#include "sources/heap/heap_ledger.h"

#include <gmock/gmock.h>

#include <cmath>
#include <map>
#include <memory>
#include <random>

#include "preload/heap/exponential.h"
#include "preload/heap/sampled_blocks.h"

namespace unspool::sources {
namespace {

using preload::HeapCall;
using ByStack = std::map<uint32_t, uint64_t>;

// Each byte of a mapping is a block of its own here.
struct HeapModel {
  void set(uint64_t address, uint32_t stack, uint64_t size) {
    live[address] = {stack, size};
    allocated[stack] += size;
  }

  ByStack held() const {
    ByStack sums;
    for (const auto& [address, block] : live) sums[block.first] += block.second;
    return sums;
  }

  void look_for_peak() {
    uint64_t total = 0;
    for (const auto& [address, block] : live) total += block.second;
    if (total > peak_bytes) peak = held();
    peak_bytes = std::max(peak_bytes, total);
  }

  std::map<uint64_t, std::pair<uint32_t, uint64_t>> live;
  ByStack allocated;
  ByStack peak;
  uint64_t peak_bytes = 0;
};

TEST(HeapLedger, AgreesWithAModelOnRandomCalls) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    HeapLedger ledger(0, 0);
    HeapModel model;
    std::map<profile::EventId, ByStack> reported;
    const auto add = [&](const Totals& totals) {
      for (const Totals::Row& row : totals.rows) reported[row.event][row.stack_number] += row.weight;
    };
    for (uint32_t stack = 1; stack <= 10; ++stack)
      ASSERT_EQ(ledger.program(1).add_stack({2 * stack + 1, 1, stack > 7}), stack);
    for (uint64_t step = 1; step <= 600; ++step) {
      const auto stack = static_cast<uint32_t>(1 + random() % 10);
      const bool is_mapping = stack > 7;
      const bool is_release = random() % 5 < 2;
      const uint64_t address = is_mapping ? 100'000 + random() % 100 : 16 + random() % 150 * 16;
      const uint64_t size = 1 + random() % 30;
      const HeapCall call = is_mapping ? (is_release ? HeapCall::unmap : HeapCall::map)
                                       : (is_release ? HeapCall::free : HeapCall::allocate);
      const preload::HeapRecord record = {step, address, size, is_release ? 0 : 2 * stack + 1, 1, 1, call};
      ledger.set_time(step * 5'000'000);
      ledger.take(record, record);
      for (uint64_t byte = 0; byte < (is_mapping ? size : 1); ++byte) {
        model.live.erase(address + byte);
        if (!is_release) model.set(address + byte, stack, is_mapping ? 1 : size);
      }
      model.look_for_peak();
      if (const std::optional<Totals> totals = ledger.report()) add(*totals);
    }
    add(ledger.finish());
    EXPECT_EQ(reported[heap_peak], model.peak) << seed;
    EXPECT_EQ(reported[heap_unfreed], model.held()) << seed;
    EXPECT_EQ(reported[heap_bytes], model.allocated) << seed;
  }
}

TEST(HeapLedger, IgnoresRecordsThatNoCallCanMake) {
  HeapLedger ledger(4096, 0);
  ledger.program(1).add_stack({3, 1, 0});
  ledger.program(1).add_stack({5, 1, 1});
  const auto take = [&](HeapCall call, uint64_t address, uint64_t size, uint64_t stack) {
    const preload::HeapRecord record = {0, address, size, stack, 1, 1, call};
    ledger.take(record, record);
  };
  take(HeapCall::fork, 0, (uint64_t{1} << 32) + 1, 0);
  ASSERT_EQ(ledger.program(1).parent(), nullptr);
  take(HeapCall::allocate, 8, -preload::sampled_overhead, 3);
  take(HeapCall::map, UINT64_MAX - 4095, 8192, 5);
  EXPECT_THAT(ledger.finish().rows, testing::IsEmpty());
}

TEST(HeapLedger, TakesAnyByteForAFlag) {
  HeapLedger ledger(0, 0);
  ledger.program(1).add_stack({3, 1, 0xfe});
  const preload::HeapRecord record = {0, 4096, 4096, 3, 1, 1, HeapCall::map};
  ledger.take(record, record);
  EXPECT_EQ(ledger.finish().memory.value().mappings, 4096);
}

TEST(HeapSampler, DrawsAreExponential) {
  constexpr int draws = 200'000;
  uint64_t state = 1;
  std::map<uint64_t, int> beyond = {{10, 0}, {500, 0}, {1000, 0}, {3000, 0}};
  for (int i = 0; i < draws; ++i) {
    const uint64_t draw = preload::draw_exponential(state, 1000);
    for (auto& [bound, count] : beyond) count += draw >= bound ? 1 : 0;
  }
  for (const auto& [bound, count] : beyond)
    EXPECT_NEAR(static_cast<double>(count) / draws, std::exp(-static_cast<double>(bound) / 1000), 0.004) << bound;
}

TEST(HeapSampler, ASampledBlockIsNeverMissedEvenPastTheCapacity) {
  const auto blocks = std::make_unique<preload::SampledBlocks>();
  blocks->insert(0x1000);
  EXPECT_FALSE(blocks->may_contain(0x1010));
  EXPECT_TRUE(blocks->erase(0x1000));
  EXPECT_FALSE(blocks->may_contain(0x1000));
  for (uint64_t i = 1; i <= 20; ++i) blocks->insert(i << 36);
  for (uint64_t i = 1; i <= 20; ++i) EXPECT_TRUE(blocks->may_contain(i << 36) && blocks->erase(i << 36)) << i;
}

}  // namespace
}  // namespace unspool::sources
