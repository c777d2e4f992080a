#pragma once

// The samplers' side of the ring buffer. All but attach_ring() is async-signal-safe, and keeps errno.

#include <cstdint>
#include <ctime>
#include <string_view>

#include "preload/protocol/ring.h"

namespace unspool::preload {

// `address` is the value of the preload's variable.
void attach_ring(const char* address);

// Null if there is no recording, or it is over.
Ring* open_ring();

// For a process whose ids the recorder could not make sense of, or that is about to get a seccomp filter.
void leave_ring();

// Not 0 while the child of a vfork() runs on this thread under such a filter. It has no ring then.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local int child_has_filter;

uint64_t read_clock(clockid_t clock);

// After each fork and exec: learns the process's id, and the offset of its time namespace.
void learn_process();

// False in a child in which no fork handler has run.
bool is_learnt_process();

// As it is outside any time namespace.
uint64_t monotonic_ns();

uint32_t own_pid();
uint32_t own_tid();

// Its letter in /proc/PID/stat, or 0 if that cannot be read.
char read_process_state(uint32_t pid);

// Holds a shard with room for the largest record, if one is free.
class RecordWriter {
 public:
  explicit RecordWriter(RecordKind kind);
  RecordWriter(const RecordWriter&) = delete;
  RecordWriter& operator=(const RecordWriter&) = delete;
  ~RecordWriter();

  explicit operator bool() const { return shard_ != nullptr; }
  Record& record() { return *record_; }

  template <class Payload>
  Payload* payload() {
    return reinterpret_cast<Payload*>(record_ + 1);
  }

  // The recorder orders records by time, so one that depends on another must be timed after that is published.
  void publish(uint64_t payload_size, uint64_t time_ns = monotonic_ns());

 private:
  Shard* shard_ = nullptr;
  Record* record_ = nullptr;
};

// False if there was no room.
bool write_text(RecordKind kind, std::string_view text = {}, uint32_t pid = own_pid(),
                uint64_t time_ns = monotonic_ns());

}  // namespace unspool::preload
