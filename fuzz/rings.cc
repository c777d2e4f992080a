// The memory that a profiled process shares with the signal engine or the heap engine, up to their events.
// The parts: the engine, and how far the shard's end is off, in a byte each; the HeapRecords; then each Record with its
// payload.

#include <sys/shm.h>
#include <unistd.h>

#include <cstring>

#include "input.h"
#include "preload/protocol/heap_ring.h"
#include "sources/preloaded/preload_engine.h"
#include "support/text.h"
#include "unwind/bytes/cursor.h"

namespace unspool::fuzz {
namespace {

using namespace preload;
using namespace sources;

// As the preloaded library does it.
std::unique_ptr<Ring, int (*)(const void*)> attach(const Engine& engine) {
  const std::string setting = engine.environment().back();
  std::string_view value = setting;
  take_until(value, '=');
  void* memory = shmat(static_cast<int>(take_number(value)), nullptr, 0);
  require(reinterpret_cast<intptr_t>(memory) != -1, "the ring can be attached");
  return {static_cast<Ring*>(memory), shmdt};
}

// The engines look processes up, so each is this one, or has an id that none can have.
uint32_t harmless_pid(uint32_t pid) {
  constexpr uint32_t pid_limit = 1 << 22;
  return pid == 1 ? getpid() : pid_limit + pid % 4;
}

void touch_stack(const Sampled& sample) {
  touch(text_of(sample.user.stack));
  for (const Region& part : sample.user.more_stack) touch(text_of(part));
  for (const Region& object : sample.user.tick.objects) touch(text_of(object));
}

void write_records(Input& input, Ring& ring, int8_t error_of_end) {
  uint32_t end = 0;
  for (Region part; (part = input.next_part()).size >= sizeof(Record) && end + part.size < shard_size / 2;) {
    auto record = Cursor(part).read<Record>();
    const std::string_view payload = text_of(part).substr(sizeof record);
    record.pid = harmless_pid(record.pid);
    record.payload_size = static_cast<uint32_t>(payload.size());
    touch_stack(parse_frames(record, payload));  // in the ring, a read past the payload would go unnoticed
    std::memcpy(ring.bytes_of(0) + end, &record, sizeof record);
    payload.copy(reinterpret_cast<char*>(ring.bytes_of(0) + end + sizeof record), payload.size());
    end += static_cast<uint32_t>(record_size(payload.size()));
  }
  ring.shards[0].end = end == 0 ? 0 : end + error_of_end % static_cast<int>(sizeof(Record));
  ring.shards[0].holder = harmless_pid(0);
}

void write_calls(const Region& calls, HeapRing& heap) {
  Cursor cursor(calls);
  for (uint64_t left = std::min(calls.size / sizeof(HeapRecord), lane_capacity); left > 0; --left) {
    const auto record = cursor.read<HeapRecord>();
    HeapLane& lane = heap.lane(record.tid % 3);
    lane.records[lane.head++] = record;
    lane.holder = harmless_pid(record.tid);
    ++heap.sequence;
  }
}

void check(const std::vector<Event>& events) {
  uint32_t stack_count = 0;
  for (const Event& event : events) {
    if (const auto* sample = std::get_if<Sampled>(&event.what)) {
      touch_stack(*sample);
      require(sample->count > 0, "a sample counts");
      require(sample->stack_number == 0 || sample->stack_number == ++stack_count, "stacks are numbered in order");
    } else if (const auto* mapped = std::get_if<Mapped>(&event.what)) {
      require(mapped->mapping.start <= mapped->mapping.end, "a mapping ends after its start");
    } else if (const auto* totals = std::get_if<Totals>(&event.what)) {
      for (const Totals::Row& row : totals->rows)
        require(row.stack_number > 0 && row.stack_number <= stack_count, "a row's stack has been reported");
    }
  }
}

}  // namespace

void fuzz(Input& input) {
  Cursor settings(input.next_part());
  const unsigned kind = settings.u8() % 3;
  const bool is_heap = kind != 0;
  const Scope scope = {.pids = {getpid()}, .path = "/"};
  const SamplingOptions options = {.frequency_hz = 1000, .heap_interval = kind == 1 ? 0 : 4096};
  const std::unique_ptr<Engine> engine = (is_heap ? start_heap_engine : start_signal_engine)(scope, options);
  const auto ring = attach(*engine);
  if (const Region calls = input.next_part(); is_heap) write_calls(calls, HeapRing::of(*ring));
  write_records(input, *ring, settings.read<int8_t>());

  std::vector<Event> events;
  engine->drain(events);
  engine->stop();
  engine->drain(events);
  profile::Run run;
  engine->describe(run);
  check(events);
}

}  // namespace unspool::fuzz
