#include "preload/heap/call_writer.h"

#include <unspool/unspool.h>

#include <span>
#include <utility>

#include "library/system.h"
#include "preload/heap/exponential.h"
#include "preload/mapping_records.h"
#include "preload/process.h"
#include "preload/python_frames.h"
#include "preload/ring_writer.h"

namespace unspool::preload {
namespace {

using library::address_of;
using library::golden_ratio;
using library::system_call;

constexpr auto relaxed = std::memory_order_relaxed;

// It has a page that the kernel clears in a child, so that even a fork without libc's handlers is noticed.
struct Program {
  std::atomic<uint32_t> number;
  uint32_t pid;
};

struct Thread {
  uint32_t program = 0;  // for which `tid` was read
  uint32_t tid = 0;
  uint32_t child = 0;  // the program of its fork that is under way
  uint32_t lane = 0;   // the last that it had
};

constinit Program* program = nullptr;
constinit HeapRing* heap = nullptr;
constinit bool program_has_own_malloc = false;
// The stacks that the recorder has, by the low 16 bits of their hashes. In an entry, those bits stand for the code.
constinit std::atomic<uint64_t> known_stacks[1 << 16] = {};
[[gnu::tls_model("initial-exec")]] constinit thread_local Thread thread;

// One writer's wait for room. The program is never held for a recorder that is stopped or dead.
class Backoff {
 public:
  // False once the recording is over.
  [[gnu::noinline]] bool wait() {
    constexpr timespec nap = {0, 100'000};
    constexpr uint32_t naps_between_checks = 256;
    constexpr uint32_t most_naps = 100'000;
    Ring* ring = open_ring();
    if (ring == nullptr) return false;
    system_call(SYS_nanosleep, address_of(&nap));
    if (++naps_ % naps_between_checks != 0) return true;
    // After Ctrl-Z, the program may be continued a moment before the recorder.
    const bool was_absent = is_absent_;
    is_absent_ = is_recorder_absent();
    if (!(was_absent && is_absent_) && naps_ < most_naps) return true;
    heap->is_abandoned = true;
    ring->is_closed = true;
    return false;
  }

 private:
  static bool is_recorder_absent() {
    const char state = read_process_state(heap->recorder);
    return state == '\0' ? system_call(SYS_kill, heap->recorder, 0) == -ESRCH
                         : state == 'T' || state == 't' || state == 'Z';
  }

  uint32_t naps_ = 0;
  bool is_absent_ = false;
};

void announce_program(uint32_t number) {
  Backoff backoff;
  do {
    if (RecordWriter writer(RecordKind::heap_program); writer) {
      *writer.payload<HeapProgram>() = {number, program_has_own_malloc};
      writer.publish(sizeof(HeapProgram));
      program->pid = writer.record().pid;
      program->number = number;
      return;
    }
  } while (backoff.wait());
}

[[gnu::noinline]] bool begin_thread() {
  begin_forked_program();
  thread = {program->number, own_tid()};
  return thread.program != 0;
}

bool is_recording() {
  if (heap == nullptr || open_ring() == nullptr) return false;
  return (thread.program != 0 && thread.program == program->number.load(relaxed)) || begin_thread();
}

// Null once the recording is over.
HeapLane* take_lane() {
  Backoff backoff;
  for (uint32_t tried = 1;; ++tried) {
    HeapLane& lane = heap->lane(thread.lane);
    if (uint32_t nobody = 0; lane.holder.compare_exchange_strong(nobody, program->pid, std::memory_order_acquire)) {
      if (lane.head.load(relaxed) - lane.tail.load(std::memory_order_acquire) < lane_capacity) return &lane;
      lane.holder.store(0, std::memory_order_release);
    } else {
      thread.lane = (thread.lane + 1) % heap->lane_count;
      if (tried % heap->lane_count != 0) continue;
    }
    if (!backoff.wait()) return nullptr;
  }
}

void publish(HeapLane& lane, HeapCall call, uint64_t address, uint64_t size, uint64_t stack) {
  const uint64_t head = lane.head.load(relaxed);
  __builtin_prefetch(&lane.records[(head + 16) % lane_capacity], 1);  // the recorder's processor may have it
  lane.records[head % lane_capacity] = {heap->sequence++,      address, size, stack, thread.program,
                                        thread.tid & 0xffffff, call};
  lane.head.store(head + 1, std::memory_order_release);
  lane.holder.store(0, std::memory_order_release);
}

uint64_t hash_of(std::span<void* const> frames, uint64_t function) {
  constexpr uint64_t salt = 0xa0761d6478bd642f;
  uint64_t hash = mix((uint64_t{thread.program} << 32 | thread.tid) ^ golden_ratio, function ^ salt);
  for (; frames.size() >= 2; frames = frames.subspan(2))
    hash = mix(address_of(frames[0]) ^ salt, address_of(frames[1]) ^ hash);
  return frames.empty() ? hash : mix(address_of(frames[0]) ^ salt, hash);
}

uint64_t key_of(uint64_t hash, uint64_t entry) { return (hash + entry % std::size(known_stacks) * golden_ratio) | 1; }

// Walks again, since the quick walk does not tell how each frame was found. Returns the stack's entry, or 0 if there
// was no room.
uint64_t write_stack(uint64_t hash, uint64_t function) {
  if (!report_thread_name()) return 0;
  RecordWriter writer(RecordKind::heap_stack);
  if (!writer) return 0;
  auto* stack = writer.payload<HeapStack>();
  Frames frames = {reinterpret_cast<uint64_t*>(stack + 1)};
  if (function != 0) frames.words[frames.count++] = function | uint64_t{UNSPOOL_METHOD_CONTEXT} << method_shift;
  writer.record().ending = add_frames(nullptr, frames);
  const std::optional<StackCode> code = record_mappings_of({frames.words, frames.count});
  if (!code) return 0;
  const uint64_t entry = hash >> 16 << 16 | code->fingerprint * golden_ratio >> 48;
  *stack = {key_of(hash, entry), thread.program, function != 0};
  writer.publish(add_python_frames(writer, sizeof *stack + frames.count * sizeof(uint64_t)));
  return entry;
}

[[gnu::noinline]] uint64_t send_stack(uint64_t hash, uint64_t function) {
  Backoff backoff;
  uint64_t entry = write_stack(hash, function);
  while (entry == 0 && backoff.wait()) entry = write_stack(hash, function);
  return entry;
}

}  // namespace

bool begin_heap_recording(bool has_own_malloc) {
  Ring* ring = open_ring();
  void* page = ring != nullptr ? library::map_zeros(sizeof(Program)) : nullptr;
  if (page == nullptr || system_call(SYS_madvise, address_of(page), sizeof(Program), MADV_WIPEONFORK) != 0)
    return false;
  program = static_cast<Program*>(page);
  program_has_own_malloc = has_own_malloc;
  heap = &HeapRing::of(*ring);
  announce_program(++heap->programs);
  return true;
}

void expect_forked_program() {
  if (!is_recording()) return;
  thread.child = ++heap->programs;
  write_call(HeapCall::fork, 0, thread.child);
}

void end_fork_in_parent() { thread.child = 0; }

// Its first record keeps the recorder from ending it before its fork.
void begin_forked_program() {
  if (program == nullptr || program->number != 0 || !rejoin_after_fork()) return;
  announce_program(thread.child != 0 ? std::exchange(thread.child, 0) : ++heap->programs);
  if (program->number != 0) write_call(HeapCall::alive);
}

void write_call(HeapCall call, uint64_t address, uint64_t size) {
  if (HeapLane* lane = is_recording() ? take_lane() : nullptr) publish(*lane, call, address, size, 0);
}

[[gnu::flatten]] void write_call_with_stack(HeapCall call, uint64_t address, uint64_t size, uint64_t function) {
  HeapLane* lane = is_recording() ? take_lane() : nullptr;
  if (lane == nullptr) return;
  const uint64_t python = hash_python_frames(lane->frames);
  const uint64_t hash =
      hash_of(std::span(lane->frames).first(unspool_backtrace(lane->frames, max_frames)), function ^ python);
  std::atomic<uint64_t>& known = known_stacks[hash % std::size(known_stacks)];
  uint64_t entry = known.load(relaxed);
  if ((entry ^ hash) >> 16 != 0) [[unlikely]] {
    entry = send_stack(hash, function);
    known.store(entry, relaxed);
  }
  publish(*lane, call, address, size, key_of(hash, entry));
}

// Entries are read first, so that pages that were never written stay unused.
void forget_known_stacks() {
  for (std::atomic<uint64_t>& known : known_stacks) {
    if (known.load(relaxed) != 0) known.store(0, relaxed);
  }
}

}  // namespace unspool::preload
