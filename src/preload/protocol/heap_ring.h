#pragma once

// How the heap sampler reports calls to the recorder.
//
// A writer takes any free lane for one record, and numbers the record from a counter that all processes share. It does
// so before a block is freed, and after it is allocated. Whatever depends on a call therefore has a higher number, and
// was numbered after the call's record was published. So the recorder reads the counter, and then merges the records
// below it; it never waits for a writer. A writer whose lane is full waits for the recorder.

#include <atomic>
#include <cstdint>

#include "preload/protocol/ring.h"

namespace unspool::preload {

// A block is sampled as if it were this much larger, so that an empty one has a chance too.
constexpr uint64_t sampled_overhead = 16;

// A process from its fork or exec on.
struct HeapProgram {
  uint32_t program;  // from 1, in the order of their starts
  uint8_t has_own_malloc;
};

// It may be sent again.
struct HeapStack {
  uint64_t key;  // a hash of its program, thread, frames and code; never 0
  uint32_t program;
  uint8_t is_of_mapping;
};

enum class HeapCall : uint8_t {
  alive,  // the program is about to exit or exec, and has held its blocks until now
  fork,   // `size` is the child's program
  allocate,
  free,
  resize,         // a free, which the same thread may yet take back
  resize_failed,  // that
  map,            // anonymous memory that can be accessed
  reserve,        // anonymous memory that cannot
  unmap,
  commit,    // mprotect() that allows access, of any memory
  decommit,  // mprotect() that allows none
  remap,     // an unmap, whose memory comes back with the thread's next remapped or remap_failed
  remapped,
  remap_failed,
  leave,  // the program goes on unrecorded, so what it leaves unfreed is unknown
};

struct HeapRecord {
  uint64_t sequence;
  uint64_t address;
  uint64_t size;
  uint64_t stack;  // the key, for allocate, map, commit and remapped
  uint32_t program;
  uint32_t tid : 24;
  HeapCall call : 8;
};

constexpr uint64_t lane_capacity = 1 << 16;

struct HeapLane {
  alignas(64) std::atomic<uint32_t> holder;  // a process's id, or 0; only the holder changes `head`
  std::atomic<uint64_t> head;
  alignas(64) std::atomic<uint64_t> tail;
  alignas(64) HeapRecord records[lane_capacity];
  void* frames[max_frames];  // for the holder's walk, which then takes little of its thread's stack
};

// Its lanes follow.
struct HeapRing {
  uint64_t sampling_interval;  // the mean number of bytes between samples; 0 for every call
  uint32_t recorder;           // its process id
  uint32_t lane_count;
  std::atomic<uint32_t> programs;
  std::atomic<bool> is_abandoned;  // a writer has found the recorder stopped, and closed the ring
  alignas(64) std::atomic<uint64_t> sequence;

  static HeapRing& of(Ring& ring) { return *reinterpret_cast<HeapRing*>(ring.bytes_of(ring.shard_count)); }
  HeapLane& lane(uint32_t index) { return reinterpret_cast<HeapLane*>(this + 1)[index]; }
};

}  // namespace unspool::preload
