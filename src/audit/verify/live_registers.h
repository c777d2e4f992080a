#pragma once

// The registers of a thread that ptrace has stopped. This is all of stepping that depends on the host's architecture.

#include <sys/types.h>
#include <sys/user.h>

#include <csignal>
#include <cstdint>
#include <span>

#include "audit/verify/shadow_stack.h"
#include "target/kernel_registers.h"
#include "unwind/arch/interpreted_memory.h"

namespace unspool::verify {

class LiveRegisters {
 public:
  // False if the thread has been killed.
  bool read(pid_t thread);

  // Hands the thread what interpret() has changed.
  void write_back(pid_t thread);

  // The machine is 0 for a 32-bit thread.
  target::Snapshot snapshot() const {
    if (is_32_bit_) return {};
    target::Snapshot snapshot = target::snapshot_of_kernel_registers(reinterpret_cast<const uint64_t*>(&live_));
    snapshot.vector_length = vector_length_;
    return snapshot;
  }

  // Not where the thread stopped in a system call, which the kernel may yet restart.
  bool may_interpret_here() const;

  // Runs the next instruction here instead of on the processor, if it can.
  bool interpret(const Region& code, InterpretedMemory& memory);

  // Where a signal interrupted a thread that is now at the first instruction of its handler.
  StackFrame interrupted_frame(pid_t thread) const;

 private:
  user_regs_struct live_ = {};
  uint64_t vector_length_ = 0;
  bool is_32_bit_ = false;
  bool is_changed_ = false;
};

// Not if the processor checks returns against a stack of its own, which an interpreted call would not reach.
bool may_interpret_calls(pid_t thread);

bool is_system_call_step(const siginfo_t& trap);

// Replaces the thread's hardware breakpoints. Throws Failure if it cannot have that many.
void set_breakpoints(pid_t thread, std::span<const uint64_t> addresses);

}  // namespace unspool::verify
