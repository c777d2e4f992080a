#pragma once

// The memory that the recorder shares with the samplers in its command's processes.
//
// It is a System V segment, so that it needs no descriptor and no file, and goes with its last user. It is split into
// shards. A writer takes any free shard for one record, and publishes the record by moving the shard's end. So nobody
// ever waits, and a writer that dies leaves one shard taken and nothing half written.

#include <atomic>
#include <cstdint>

#include "preload/protocol/hold_reason.h"
#include "target/runtimes/go/thread_state.h"
#include "target/runtimes/tick_copy.h"

namespace unspool::preload {

// Where a thread of a traced command waits for the tracer.
struct GateSlot {
  // The low bits of `state`. The rest count the slot's uses, so that a slow thread does not wait for a later one.
  enum Phase : uint8_t { vacant, claimed, posted, abandoned, phase_count };

  static Phase phase_of(uint32_t state) { return static_cast<Phase>(state % phase_count); }
  static uint32_t with_phase(uint32_t state, Phase phase) { return state - phase_of(state) + phase; }

  std::atomic<uint32_t> state;  // a futex; only the tracer makes it vacant again
  uint32_t pid;
  uint32_t tid;
  uint32_t reason;
  uint64_t stack_top;
};

constexpr uint32_t gate_slot_count = 1024;

struct GateSlots {
  uint32_t tracer;                     // its process id; 0 for a recording, which has no gate
  std::atomic<uint32_t> posts;         // a futex, on which the tracer waits
  std::atomic<bool> is_tracer_absent;  // a thread has found the tracer stopped or dead, and none waits until it is back
  std::atomic<bool> was_missed[hold_reason_count];
  GateSlot slots[gate_slot_count];
};

// A library that a command is started with.
struct Preload {
  const char* file_name;
  const char* variable;  // of the environment; its value is "SEGMENT:TOKEN", in decimal
  bool goes_first;       // in LD_PRELOAD, and so stands before a preloaded allocator
};

constexpr Preload cpu_sampler = {"libunspool-sampler.so", "UNSPOOL_SAMPLER", false};
constexpr Preload heap_sampler = {"libunspool-heap.so", "UNSPOOL_HEAP", true};

constexpr int timer_signal = 32;  // see preload/timer_signal.h

constexpr uint32_t max_frames = 32768;
constexpr uint32_t max_shards = 256;
constexpr uint32_t shard_size = 1 << 20;

enum class RecordKind : uint8_t {
  sample,        // a word for each frame, innermost first
  stack_copy,    // a sample that is yet to be unwound: a StackCopyRecord, then the bytes of its parts
  code,          // a CodeRecord, then the path, if there is a file
  started,       // a process begins to be sampled, after fork or exec; its name
  named,         // the thread's name
  ended,         // the thread has ended; no payload
  exec_started,  // the process is to become another program; its path
  exec_failed,   // no payload
  heap_program,  // a HeapProgram; see preload/protocol/heap_ring.h
  heap_stack,    // a HeapStack, then a word for each frame
  crash,         // a CrashRecord, then a word for each frame
};

// Its payload follows, padded to whole words.
struct Record {
  uint64_t time_ns;
  uint32_t pid;
  uint32_t tid;
  uint32_t payload_size;
  uint32_t count;  // of a sample's periods
  RecordKind kind;
  uint8_t ending;      // a sample's Ending
  uint32_t tick_size;  // of the payload's last part, which starts with a TickPart; 0 if it has none
};

// A runtime's frames at a sample. CopiedFrames follow, and then objects: each an ObjectExtent and its bytes, padded to
// whole words.
struct TickPart {
  uint32_t frame_count;
  uint8_t runtime;
  uint8_t is_whole;
  uint16_t unused;
};

struct CodeRecord {
  uint64_t start;
  uint64_t end;
  uint64_t offset;
  uint64_t inode;
  uint64_t build_id_size;
  uint8_t build_id[64];
};

struct CrashRecord {
  int32_t signal;
  int32_t code;      // as si_code
  uint64_t address;  // as si_addr
};

struct StackCopyRecord {
  uint64_t registers[33];  // by DWARF number
  GoThread go;
  struct {
    uint64_t address;
    uint64_t size;
  } parts[3];
};

// A frame's word is its Method above the address of the running instruction, or one inside the call.
constexpr unsigned method_shift = 56;
constexpr uint64_t address_mask = (uint64_t{1} << method_shift) - 1;

constexpr uint64_t record_size(uint64_t payload_size) { return sizeof(Record) + (payload_size + 7) / 8 * 8; }
constexpr uint64_t largest_record = record_size(64 + max_frames * sizeof(uint64_t));  // with a header for the frames

struct alignas(64) Shard {
  std::atomic<uint32_t> holder;  // a thread's id, or 0; only the holder changes `end`
  std::atomic<uint32_t> end;     // of the whole records; the recorder sets it back to 0
};

// The shards' bytes follow and, for a heap profile, a HeapRing.
struct Ring {
  uint64_t token;  // tells it from a later segment with the same number
  uint64_t period_ns;
  uint64_t periods_per_stack;
  uint64_t pid_namespace;  // the recorder's; ids from another would mean nothing to it
  uint32_t shard_count;
  std::atomic<bool> is_closed;
  std::atomic<uint64_t> lost_periods;
  std::atomic<uint64_t> periods_at_ticks;  // among those sampled: taken at the scheduler's tick
  std::atomic<uint32_t> failed_calls;      // that a signal interrupted, and that could not be made again
  std::atomic<uint32_t> forks_under_way;   // whose child has not been heard from, or that have failed
  std::atomic<uint32_t> threads_without_timer;
  std::atomic<uint32_t> processes_in_other_namespaces;
  std::atomic<uint32_t> processes_with_filters;  // of seccomp
  GateSlots gate;
  Shard shards[max_shards];

  uint8_t* bytes_of(uint32_t shard) { return reinterpret_cast<uint8_t*>(this + 1) + uint64_t{shard} * shard_size; }
};

}  // namespace unspool::preload
