#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

#include "preload/protocol/hold_reason.h"

namespace unspool::sources::probes {

// A thread that waits for the tracer, or would have.
struct Hold {
  pid_t pid = 0;
  pid_t tid = 0;
  HoldReason reason = hold_new_process;
  uint32_t function = 0;  // for a return site
  uint64_t address = 0;   // of a return site or a breakpoint
  uint64_t stack_top = 0;
  uint64_t since_ns = 0;
  uint64_t ticket = 0;  // the gate's own
};

// Makes a thread wait wherever it could otherwise run code that has no probes yet, or fill a ring buffer. The wait
// interrupts no system call, and ends by itself if the tracer is stopped or dies.
class Gate {
 public:
  virtual ~Gate() = default;

  // Waits for the next hold, on one thread. Nothing once the gate is closed.
  virtual std::optional<Hold> next() = 0;

  // False if the thread could not be held, or has gone on without a release.
  virtual bool is_waiting(const Hold& hold) const = 0;

  virtual void release(const Hold& hold) = 0;

  // Whether any thread has gone on when it should have waited for this reason.
  virtual bool has_missed(HoldReason reason) const = 0;

  // Lets all threads go, for good.
  virtual void close() = 0;
};

}  // namespace unspool::sources::probes
