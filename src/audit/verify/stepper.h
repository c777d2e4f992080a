#pragma once

// A program under a debugger's control, by ptrace or by QEMU's gdb stub.

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "audit/verify/shadow_stack.h"
#include "target/memory.h"
#include "target/procfs.h"
#include "target/snapshot.h"

namespace unspool::verify {

struct Stop {
  enum class Kind : uint8_t {
    new_program,  // at its first instruction, after an exec
    new_thread,   // at its first instruction; `parent` made it
    new_process,  // likewise
    paused,       // since its last stop a stepped thread has run one instruction or none
    in_handler,   // at the first instruction of a signal's handler
    ended,        // it has no registers, and is not resumed
  };

  Kind kind = Kind::paused;
  pid_t thread = 0;
  pid_t parent = 0;
  target::Snapshot registers;          // without a stack
  StackFrame interrupted;              // by the signal, as the kernel saved it
  std::optional<uint64_t> handler_sp;  // at the handler's entry, if its first instruction has already run
};

// Destroying it kills whatever is left of the program.
class Stepper {
 public:
  virtual ~Stepper() = default;

  // Waits for a thread to stop. It must be stepped or run before the next wait. Nothing if all have ended, or the user
  // has asked to quit.
  virtual std::optional<Stop> wait() = 0;

  virtual void step(pid_t thread) = 0;

  // Lets a thread run until it reaches one of the addresses, or may have changed its mappings.
  virtual void run_to(pid_t thread, std::span<const uint64_t> addresses) = 0;

  // If not, run_to() goes on through changes of mappings.
  virtual bool stops_at_new_mappings() const { return true; }

  // False once another thread has killed it, which takes its memory away.
  virtual bool is_stopped(pid_t thread) = 0;

  // Of the thread that stopped last.
  virtual target::Memory& memory() = 0;

  virtual std::vector<target::MappingInfo> mappings(pid_t thread) = 0;

  // The command's, as a shell would give it, once it has ended.
  virtual std::optional<int> exit_status() const = 0;

  // Threads and programs that a stepped thread started, and that ran free.
  virtual uint64_t unfollowed_count() const { return 0; }
};

}  // namespace unspool::verify
