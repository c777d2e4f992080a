#pragma once

// The registers of a thread that ptrace has stopped. This is all of stepping that depends on the host's architecture.

#include <sys/types.h>
#include <sys/user.h>

#include <cstdint>
#include <span>

#include "arch/interpreted_memory.h"
#include "process/snapshot.h"
#include "verify/shadow_stack.h"

namespace unspool::verify {

class LiveRegisters {
 public:
  // False if the thread has been killed.
  bool read(pid_t thread);

  // Hands the thread what interpret() has changed.
  void write_back(pid_t thread);

  // The machine is 0 for a 32-bit thread.
  process::Snapshot snapshot() const;

  // Whether the thread stopped in a system call, which the kernel may yet restart.
  bool is_in_system_call() const;

  // Runs the next instruction here instead of on the processor, if it can.
  bool interpret(const Region& code, InterpretedMemory& memory);

  // Where a signal interrupted a thread that is now at the first instruction of its handler.
  StackFrame interrupted_frame(pid_t thread) const;

 private:
  user_regs_struct live_ = {};
  bool is_changed_ = false;
};

// Whether the processor checks returns against a stack of its own, which an interpreted call would not reach.
bool has_hardware_shadow_stack(pid_t thread);

// Replaces the thread's hardware breakpoints. Throws Failure if it cannot have that many.
void set_breakpoints(pid_t thread, std::span<const uint64_t> addresses);

}  // namespace unspool::verify
