#include <sys/ptrace.h>
#include <sys/ucontext.h>
#include <sys/uio.h>

#include <array>
#include <cstddef>
#include <utility>

#include "audit/verify/live_registers.h"
#include "support/failure.h"
#include "unwind/arch/x86_64/interpreter.h"

namespace unspool::verify {
namespace {

using Live = user_regs_struct;

// By DWARF number.
constexpr std::array fields = {&Live::rax, &Live::rdx, &Live::rcx, &Live::rbx, &Live::rsi, &Live::rdi,
                               &Live::rbp, &Live::rsp, &Live::r8,  &Live::r9,  &Live::r10, &Live::r11,
                               &Live::r12, &Live::r13, &Live::r14, &Live::r15, &Live::rip};

void set_debug_register(pid_t thread, size_t number, uint64_t value) {
  if (ptrace(PTRACE_POKEUSER, thread, offsetof(user, u_debugreg) + 8 * number, value) != 0 && errno != ESRCH) {
    throw Failure("cannot set a hardware breakpoint: {}; leave out --from", error_text());
  }
}

}  // namespace

bool LiveRegisters::read(pid_t thread) {
  is_changed_ = false;
  if (ptrace(PTRACE_GETREGS, thread, nullptr, &live_) != 0) return false;
  constexpr uint64_t code_segment_32 = 0x23;
  is_32_bit_ = live_.cs == code_segment_32;
  return true;
}

void LiveRegisters::write_back(pid_t thread) {
  if (std::exchange(is_changed_, false) && ptrace(PTRACE_SETREGS, thread, nullptr, &live_) != 0 && errno != ESRCH) {
    throw Failure("cannot set the registers of thread {}: {}", thread, error_text());
  }
}

bool LiveRegisters::may_interpret_here() const { return static_cast<int64_t>(live_.orig_rax) == -1; }

bool LiveRegisters::interpret(const Region& code, InterpretedMemory& memory) {
  x86_64::Processor processor = {.flags = live_.eflags};
  for (size_t number = 0; number < fields.size(); ++number) processor.registers[number] = live_.*fields[number];
  if (!x86_64::interpret(code, processor, memory)) return false;
  for (size_t number = 0; number < fields.size(); ++number) live_.*fields[number] = processor.registers[number];
  live_.eflags = processor.flags;
  is_changed_ = true;
  return true;
}

StackFrame LiveRegisters::interrupted_frame(pid_t thread) const {
  // The context is the handler's third argument, whether or not it asked for one.
  const uint64_t saved = live_.rdx + offsetof(ucontext_t, uc_mcontext.gregs);
  const auto peek = [&](int number) -> uint64_t {
    return ptrace(PTRACE_PEEKDATA, thread, saved + 8 * number, nullptr);
  };
  return {peek(REG_RIP), peek(REG_RSP), true};
}

bool may_interpret_calls(pid_t thread) {
  constexpr long shadow_stack_registers = 0x204;  // NT_X86_SHSTK
  uint64_t pointer = 0;
  iovec buffer = {&pointer, sizeof pointer};
  return ptrace(PTRACE_GETREGSET, thread, shadow_stack_registers, &buffer) != 0;
}

bool is_system_call_step(const siginfo_t& trap) { return trap.si_code == TRAP_BRKPT; }

void set_breakpoints(pid_t thread, std::span<const uint64_t> addresses) {
  constexpr size_t most = 4;
  constexpr size_t control_register = 7;
  if (addresses.size() > most) {
    throw Failure("{} functions have that name, and --from can wait for {}; name another", addresses.size(), most);
  }
  uint64_t enabled = 0;
  for (size_t i = 0; i < addresses.size(); ++i) {
    set_debug_register(thread, i, addresses[i]);
    enabled |= uint64_t{1} << 2 * i;
  }
  set_debug_register(thread, control_register, enabled);
}

}  // namespace unspool::verify
