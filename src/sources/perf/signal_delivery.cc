#include "sources/perf/signal_delivery.h"

#include "unwind/arch/aarch64/traits.h"

namespace unspool::sources {

// The state shows by a signal frame at sp that holds the present value of every register that delivery leaves alone,
// and of the link register.
void undo_half_delivered_signal(target::Snapshot& user) {
  constexpr unsigned handler_arguments = 3;
  if (user.machine != AArch64::elf_machine) return;
  const uint64_t context = user.registers[AArch64::sp] + AArch64::signal_context_offset;
  auto saved = user.registers;
  for (unsigned number = 0; number < AArch64::register_count; ++number) {
    if ((user.known >> number & 1) == 0) return;
    if (!user.stack.read(context + AArch64::context_offsets[number], saved[number])) return;
    const bool may_differ =
        number < handler_arguments || number == AArch64::fp || number == AArch64::sp || number == AArch64::pc;
    if (!may_differ && saved[number] != user.registers[number]) return;
  }
  if (saved[AArch64::pc] == 0) return;  // a new program's registers, over a stack of zeros
  user.registers = saved;
  user.pc = saved[AArch64::pc];
}

}  // namespace unspool::sources
