#include "sources/perf/perf_record.h"

#include <gmock/gmock.h>
#include <linux/perf_event.h>

#include <random>

#include "harness/bytes.h"

namespace unspool::sources {
namespace {

using namespace test;

// perf's registers 1, 7 and 8 are rbx, rsp and rip.
constexpr RecordLayout layout = {PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN |
                                     PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
                                 1 << 1 | 1 << 7 | 1 << 8, EM_X86_64};
constexpr uint64_t pid_and_tid = 10 | uint64_t{11} << 32;

Bytes words(std::initializer_list<uint64_t> values) {
  Bytes bytes;
  for (const uint64_t value : values) bytes = bytes + little_endian(value, 8);
  return bytes;
}

Bytes record(uint32_t type, uint16_t misc, const Bytes& body) {
  return little_endian(type, 4) + little_endian(misc, 2) + little_endian(8 + body.size(), 2) + body;
}

Bytes sample_record() {
  return record(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL,
                words({77, pid_and_tid, 5000}) + words({5, PERF_CONTEXT_KERNEL, 0xa1, 0xa2, PERF_CONTEXT_USER, 0xb1}) +
                    words({PERF_SAMPLE_REGS_ABI_64, 0xbb, 0x7000, 0x401000}) + words({24, 1, 2, 3, 16}));
}

Bytes mapping_record() {
  return record(PERF_RECORD_MMAP2, 0,
                words({pid_and_tid, 0x1000, 0x2000, 0x3000, 8, 42, 0, 5}) + bytes_of("/bin/ls") + Bytes(1) +
                    words({pid_and_tid, 5000, 77}));
}

TEST(PerfRecord, GivesASample) {
  const Bytes bytes = sample_record();
  const ParsedRecord parsed = parse_record(region_of(bytes), layout);
  EXPECT_EQ(std::tuple(parsed.source_id, parsed.event.pid, parsed.event.tid, parsed.event.time_ns),
            std::tuple(77, 10, 11, 5000));
  const auto& sample = std::get<Sampled>(parsed.event.what);
  EXPECT_TRUE(sample.in_kernel);
  EXPECT_THAT(sample.kernel_frames, testing::ElementsAre(0xa1, 0xa2));
  EXPECT_EQ(sample.user.known, 1 << 3 | 1 << 7 | 1 << 16);
  EXPECT_EQ(std::tuple(sample.user.registers[3], sample.user.pc, sample.user.stack.address),
            std::tuple(0xbb, 0x401000, 0x7000));
  EXPECT_EQ(Bytes(sample.user.stack.data, sample.user.stack.data + sample.user.stack.size), words({1, 2}));
}

TEST(PerfRecord, GivesAMapping) {
  const Bytes bytes = mapping_record();
  const Event event = parse_record(region_of(bytes), layout).event;
  const target::MappingInfo& mapping = std::get<Mapped>(event.what).mapping;
  EXPECT_EQ(std::tuple(event.time_ns, mapping.start, mapping.end, mapping.offset, mapping.inode, mapping.path),
            std::tuple(5000, 0x1000, 0x3000, 0x3000, 42, "/bin/ls"));
}

TEST(PerfRecord, IgnoresTheBuildIdFlagOfAnotherToolsEvent) {
  Bytes bytes = mapping_record();
  bytes[5] |= 1 << 6;  // PERF_RECORD_MISC_MMAP_BUILD_ID
  const Event event =
      parse_record(region_of(bytes), {.sample_type = layout.sample_type, .may_have_build_ids = false}).event;
  EXPECT_EQ(std::get<Mapped>(event.what).mapping.build_id, "");
  EXPECT_EQ(std::get<Mapped>(event.what).mapping.inode, 42);
}

TEST(PerfRecord, TellsWhenThrottlingStartsAndEnds) {
  for (const uint32_t type : {PERF_RECORD_THROTTLE, PERF_RECORD_UNTHROTTLE}) {
    const Bytes bytes = record(type, 0, words({5000, 77, 77, pid_and_tid, 5000, 77}));
    const ParsedRecord parsed = parse_record(region_of(bytes), layout);
    EXPECT_EQ(parsed.is_throttled, type == PERF_RECORD_THROTTLE);
    EXPECT_EQ(parsed.event.time_ns, 5000);
  }
}

TEST(PerfRecord, GivesNothingWhenCutShort) {
  for (Bytes bytes :
       {sample_record(), mapping_record(), record(PERF_RECORD_LOST, 0, words({77, 3, pid_and_tid, 5000, 77}))}) {
    ASSERT_NE(parse_record(region_of(bytes), layout).event.what.index(), 0);
    while (!bytes.empty()) {
      bytes.pop_back();
      EXPECT_EQ(parse_record(region_of(bytes), layout).event.what.index(), 0) << bytes.size();
    }
  }
}

TEST(PerfRecord, NeverPointsOutsideADamagedRecord) {
  std::mt19937 random(1);
  const Bytes originals[] = {sample_record(), mapping_record()};
  int stacks = 0;
  for (int round = 0; round < 50000; ++round) {
    Bytes bytes = originals[round % 2];
    for (int i = 0; i < 3; ++i) bytes[random() % bytes.size()] = static_cast<uint8_t>(random() >> (24 + random() % 8));
    const Event event = parse_record(region_of(bytes), layout).event;
    const Sampled* sample = std::get_if<Sampled>(&event.what);
    if (sample == nullptr || sample->user.stack.empty()) continue;
    ASSERT_TRUE(region_of(bytes).contains(sample->user.stack.data - bytes.data(), sample->user.stack.size));
    ++stacks;
  }
  EXPECT_GT(stacks, 1000);
}

}  // namespace
}  // namespace unspool::sources
