#pragma once

// A program under a debugger's control, by ptrace or by QEMU's gdb stub.

#include <sys/types.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "audit/verify/shadow_stack.h"
#include "target/memory.h"
#include "target/procfs.h"
#include "target/snapshot.h"
#include "unwind/arch/bits.h"
#include "unwind/arch/emulation.h"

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

// Starts a command on this machine, and follows all its threads and descendants. Throws Failure if it cannot.
std::unique_ptr<Stepper> start_under_ptrace(const std::vector<std::string>& command);

struct ForeignProgram;

// Starts a command under qemu-user, and follows one of its threads: the first, or the first to reach an address that it
// is run to. Throws Failure if it cannot.
std::unique_ptr<Stepper> start_under_qemu(const ForeignProgram& program, const std::vector<std::string>& command);

// The user's request to quit, which must end the stepped program too.
inline volatile std::sig_atomic_t quit_requested = 0;

// Without SA_RESTART, so that a wait ends too.
inline void catch_requests_to_quit() {
  struct sigaction action = {};
  action.sa_handler = [](int) { quit_requested = 1; };
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaction(SIGHUP, &action, nullptr);  // nohup means it
}

// A step between an exclusive load and its store makes the store fail, for ever. If such a sequence starts at `pc`,
// these are the addresses where it can end.
template <class Arch>
std::set<uint64_t> exits_of_atomic_sequence(target::Memory& memory, uint64_t pc) {
  if constexpr (Emulated<Arch>) {
    std::array<uint8_t, 64> bytes;
    const Region code = memory.read(pc, bytes);
    if (!Emulation<Arch>::loads_exclusive(word_in<uint32_t>(code, pc))) return {};
    std::set<uint64_t> exits;
    Instruction instruction;
    for (uint64_t address = pc + 4; code.contains(address, 4); address += instruction.length) {
      if (Emulation<Arch>::stores_exclusive(word_in<uint32_t>(code, address))) {
        exits.erase(exits.lower_bound(pc), exits.lower_bound(address + 4));
        exits.insert(address + 4);
        return exits;
      }
      if (!Arch::decode(code, address, instruction)) instruction.reset(Arch::instruction_alignment);
      if (instruction.is_branch() || instruction.flow == Flow::jump) {
        exits.insert(instruction.target);
      } else if (instruction.flow != Flow::next) {
        break;
      }
    }
  }
  return {};
}

}  // namespace unspool::verify
