// A call's result takes the place of its first argument, so one that has failed cannot be made again.

#include "library/system.h"
#include "preload/interrupted_call.h"
#include "preload/timer_signal.h"

namespace unspool::preload {
namespace {

bool is_system_call(uint64_t address) {
  constexpr uint32_t svc = 0xd4000001;
  uint32_t instruction = 0;
  return library::is_readable(address) && library::memory_at(address, sizeof svc).read(address, instruction) &&
         instruction == svc;
}

}  // namespace

Interruption undo_interruption(ucontext_t* context) {
  const mcontext_t& registers = context->uc_mcontext;
  if (static_cast<int64_t>(registers.regs[0]) == -EINTR && is_system_call(registers.pc - 4)) {
    return has_other_signal_pending(context) ? Interruption::restarted : Interruption::failed;
  }
  return is_system_call(registers.pc) ? Interruption::restarted : Interruption::none;
}

}  // namespace unspool::preload
