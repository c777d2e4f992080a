#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include <array>

#include "audit/verify/live_registers.h"
#include "support/failure.h"
#include "target/kernel_registers.h"
#include "unwind/arch/aarch64/traits.h"

namespace unspool::verify {
namespace {

// The kernel's user_hwdebug_state, whose header clashes with libc's.
struct DebugRegisters {
  struct Breakpoint {
    uint64_t address;
    uint64_t control;
  };

  uint8_t count;
  uint8_t unused[7];
  std::array<Breakpoint, 16> breakpoints;
};

}  // namespace

bool LiveRegisters::read(pid_t thread) {
  iovec buffer = {&live_, sizeof live_};
  if (ptrace(PTRACE_GETREGSET, thread, NT_PRSTATUS, &buffer) != 0) return false;
  is_32_bit_ = buffer.iov_len < sizeof live_;
  vector_length_ = target::traced_vector_length(thread);
  return true;
}

// There is no interpreter for AArch64: the processor runs every instruction.
bool LiveRegisters::interpret(const Region& /*code*/, InterpretedMemory& /*memory*/) { return false; }
void LiveRegisters::write_back(pid_t /*thread*/) {}
bool LiveRegisters::may_interpret_here() const { return false; }
bool may_interpret_calls(pid_t /*thread*/) { return false; }

StackFrame LiveRegisters::interrupted_frame(pid_t thread) const {
  const uint64_t context = live_.sp + AArch64::signal_context_offset;
  const auto peek = [&](unsigned number) -> uint64_t {
    return ptrace(PTRACE_PEEKDATA, thread, context + AArch64::context_offsets[number], nullptr);
  };
  return {peek(AArch64::pc), peek(AArch64::sp), true};
}

bool is_system_call_step(const siginfo_t& trap) { return trap.si_code == SI_USER && trap.si_pid == 0; }

void set_breakpoints(pid_t thread, std::span<const uint64_t> addresses) {
  DebugRegisters registers = {};
  iovec buffer = {&registers, sizeof registers};
  if (ptrace(PTRACE_GETREGSET, thread, NT_ARM_HW_BREAK, &buffer) == 0) {
    if (addresses.size() > registers.count) {
      throw Failure("cannot wait at {} addresses with {} hardware breakpoints; if --from names that many, name another",
                    addresses.size(), registers.count);
    }
    constexpr uint64_t four_bytes_in_user_mode = 0xf << 5 | 2 << 1;
    for (size_t i = 0; i < registers.count; ++i) {
      const bool is_used = i < addresses.size();
      registers.breakpoints[i] = {is_used ? addresses[i] : 0, four_bytes_in_user_mode | (is_used ? 1 : 0)};
    }
    buffer.iov_len = offsetof(DebugRegisters, breakpoints) + registers.count * sizeof(DebugRegisters::Breakpoint);
    if (ptrace(PTRACE_SETREGSET, thread, NT_ARM_HW_BREAK, &buffer) == 0) return;
  }
  if (errno != ESRCH) throw Failure("cannot set a hardware breakpoint: {}", error_text());
}

}  // namespace unspool::verify
