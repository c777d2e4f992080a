#include "limits/confined.h"
#include "sources/perf_data/pipe_records.h"

namespace unspool::test {
namespace {

using namespace piped;

class PerfData : public Confined {
 protected:
  Finished report(const std::string& records, const Words& options = {}) const {
    Words arguments = {"report", folder_.write("perf.data", start() + records)};
    arguments.insert(arguments.end(), options.begin(), options.end());
    return tool(arguments);
  }
};

std::string repeated(const std::string& piece, int count) {
  std::string all;
  for (int i = 0; i < count; ++i) all += piece;
  return all;
}

constexpr uint32_t compressed = 81;

std::string zstd_header(int window_bits) {
  return record(compressed, raw(uint32_t{0xfd2fb528}, uint8_t{0}, static_cast<uint8_t>((window_bits - 10) << 3)));
}

TEST_F(PerfData, CompressedDataMayNotUnpackToEndlessRecords) {
  const std::string block = raw(uint32_t{0x01'100002});  // 128 KB of ones, which are records of 257 bytes
  const std::string bomb = zstd_header(20) + repeated(record(compressed, repeated(block, 1000)), 1000);
  expect(report(bomb), 2, "compressed data unpacks to too many records");
  expect(report(sample(1) + bomb), 0, "Nothing after that was read");
}

TEST_F(PerfData, CompressedDataMayNotAskForAHugeWindow) {
  expect(report(zstd_header(30) + record(compressed, "more")), 2, "cannot be unpacked");
}

TEST_F(PerfData, ARecordMayFillItsSixteenBitSize) {
  expect(report(sample(1, 0x1000, std::string(65535 - sample(1).size(), 0)), {"--format", "folded"}), 0, " 1\n");
}

TEST_F(PerfData, NothingInARecordIsLargerThanTheRecord) {
  const std::string endless_stack = sample(1, 0x1000, raw(uint64_t{1} << 40));
  expect(tool({"report", folder_.write("dump", start(true) + endless_stack)}), 2, "1 damaged record");
  constexpr uint32_t hardware_trace = 71;
  expect(report(record(hardware_trace, raw(uint64_t{1} << 60))), 2, "cut short");
}

TEST_F(PerfData, EventsAfterThe65536thHaveTheirSamplesSkipped) {
  perf_event_attr attribute = {.type = PERF_TYPE_SOFTWARE, .size = sizeof attribute};
  attribute.sample_type = PERF_SAMPLE_IDENTIFIER;
  std::string file = start().substr(0, 16);
  for (uint64_t id = 1; id <= 65537; ++id) file += record(64, raw(attribute, id));
  for (const uint64_t id : {65536, 65537}) file += record(PERF_RECORD_SAMPLE, raw(id));
  expect(tool({"report", folder_.write("events", file)}), 0, "Skipped 1 damaged record");
}

TEST_F(PerfData, APatternMayNotBeHuge) {
  expect(report(sample(1), {"--match", "((a{1000}){1000}){1000}"}), 2, "invalid repetition size");
  expect(report(sample(1), {"--match", std::string(5000, '(') + "a" + std::string(5000, ')')}), 2, "leaves none");
  std::string huge;
  for (int i = 0; i < 1000; ++i) huge += ".{1000}";
  expect(report(sample(1), {"--match", huge}), 2, "pattern too large");
}

}  // namespace
}  // namespace unspool::test
