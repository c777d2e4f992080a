// The kernel's signal frame lacks the number of a call that has failed, so it is read from the code before the call.

#include <optional>

#include "library/system.h"
#include "preload/interrupted_call.h"
#include "preload/mapping_records.h"
#include "preload/short_transfer.h"
#include "preload/timer_signal.h"
#include "unwind/arch/x86_64/traits.h"

// Entered in place of the return from a system call, with its count in rax, its number in r11 and the address after it
// in rcx. The call has overwritten those three, and all else is kept, the red zone too. It pushes a Transfer.
extern "C" [[gnu::visibility("hidden")]] void unspool_resume_transfer();
asm(R"(
  .pushsection .text
  .globl unspool_resume_transfer
  .hidden unspool_resume_transfer
  .type unspool_resume_transfer, @function
unspool_resume_transfer:
  .cfi_startproc
  .cfi_def_cfa_offset 0
  .cfi_register rip, rcx
  lea -128(%rsp), %rsp
  .cfi_adjust_cfa_offset 128
  push %rcx
  .cfi_adjust_cfa_offset 8
  .cfi_rel_offset rip, 0
  pushf
  .cfi_adjust_cfa_offset 8
  .irp name, rbp, rax, r11, r9, r8, r10, rdx, rsi, rdi
  push %\name
  .cfi_adjust_cfa_offset 8
  .endr
  .cfi_rel_offset rbp, 64
  mov %rsp, %rbp
  .cfi_def_cfa_register rbp
  mov %rsp, %rdi
  and $-16, %rsp
  cld
  call unspool_finish_transfer
  mov %rbp, %rsp
  .cfi_def_cfa_register rsp
  .irp name, rdi, rsi, rdx, r10, r8, r9, r11, rcx, rbp
  pop %\name
  .cfi_adjust_cfa_offset -8
  .endr
  .cfi_restore rbp
  popf
  .cfi_adjust_cfa_offset -8
  pop %rcx
  .cfi_adjust_cfa_offset -8
  .cfi_register rip, rcx
  lea 128(%rsp), %rsp
  .cfi_adjust_cfa_offset -128
  jmp *%rcx
  .cfi_endproc
  .size unspool_resume_transfer, . - unspool_resume_transfer
  .popsection
)");

namespace unspool::preload {
namespace {

constexpr uint64_t syscall_length = 2;
constexpr uint64_t farthest_setting = 64;  // in bytes before the call

// An instruction that sets eax to a constant, or copies a register to it.
struct Setting {
  uint64_t length = 0;
  uint32_t value = 0;
  uint8_t source = no_register;
};

std::optional<Setting> read_setting(const Region& code, uint64_t address, const ucontext_t* context) {
  constexpr uint8_t by_encoding[] = {X86_64::rax, X86_64::rcx, X86_64::rdx, X86_64::rbx, X86_64::rsp, X86_64::rbp,
                                     X86_64::rsi, X86_64::rdi, X86_64::r8,  X86_64::r9,  X86_64::r10, X86_64::r11,
                                     X86_64::r12, X86_64::r13, X86_64::r14, X86_64::r15};
  const auto byte_at = [&](uint64_t at) {
    uint8_t byte = 0;
    code.read(at, byte);
    return byte;
  };
  const auto is_prefix = [](uint8_t byte) { return (byte & 0xf0) == 0x40; };
  const uint8_t prefix = is_prefix(byte_at(address)) ? byte_at(address) : 0;
  if (prefix == 0 && is_prefix(byte_at(address - 1)) && (byte_at(address - 1) & 5) != 0) return std::nullopt;
  if ((prefix & 1) != 0) return std::nullopt;  // it sets r8
  const uint64_t at = address + (prefix != 0 ? 1 : 0);
  const uint8_t opcode = byte_at(at);
  const uint8_t operands = byte_at(at + 1);
  Setting setting = {at + 2 - address};
  if (opcode == 0x31 && operands == 0xc0 && (prefix & 4) == 0) return setting;  // xor %eax,%eax
  if (opcode == 0xb8 && prefix == 0 && code.read(at + 1, setting.value)) return Setting{5, setting.value};
  if (opcode == 0xc7 && operands == 0xc0 && code.read(at + 2, setting.value)) {
    return Setting{setting.length + 4, setting.value};
  }
  if (opcode != 0x89 || (operands & 0xc7) != 0xc0) return std::nullopt;
  setting.source = by_encoding[(operands >> 3 & 7) | (prefix & 4) << 1];
  library::memory_at(library::address_of(context), sizeof *context)
      .read(library::address_of(context) + X86_64::context_offsets[setting.source], setting.value);
  return setting;
}

// Whether the code runs straight from `address` to `call`, and keeps those registers.
bool runs_to(const Region& code, uint64_t address, uint64_t call, uint32_t registers) {
  for (Instruction instruction; address < call; address += instruction.length) {
    if (!X86_64::decode(code, address, instruction) || instruction.flow != Flow::next) return false;
    if ((instruction.written() & registers) != 0) return false;
  }
  return address == call;
}

// Code cannot be decoded backwards, so every reading of it that reaches the call must agree.
std::optional<uint32_t> find_call_number(uint64_t call, const ucontext_t* context) {
  constexpr uint32_t lost_in_call = 1U << X86_64::rax | 1U << X86_64::rcx | 1U << X86_64::r11;
  constexpr uint32_t number_limit = 512;
  const uint64_t start =
      library::is_readable(call - farthest_setting) ? call - farthest_setting : library::page_of(call);
  if (!library::is_readable(call)) return std::nullopt;
  const Region code = library::memory_at(start, call - start);
  std::optional<uint32_t> number;
  for (uint64_t address = start; address < call; ++address) {
    const std::optional<Setting> setting = read_setting(code, address, context);
    if (!setting || setting->value >= number_limit) continue;
    const uint32_t source = setting->source != no_register ? 1U << setting->source : 0;
    if (!runs_to(code, address + setting->length, call, source | 1U << X86_64::rax)) continue;
    if ((source & lost_in_call) != 0 || number.value_or(setting->value) != setting->value) return std::nullopt;
    number = setting->value;
  }
  return number;
}

// Go's stacks have no room for this, and its own signals cut transfers short anyway.
Interruption resume_transfer(uint64_t call, ucontext_t* context) {
  constexpr uint16_t syscall_opcode = 0x050f;
  greg_t* const registers = context->uc_mcontext.gregs;
  const std::optional<uint32_t> number = has_go_code() ? std::nullopt : find_call_number(call, context);
  uint16_t opcode = 0;
  if (!number || !library::memory_at(call, sizeof opcode).read(call, opcode) || opcode != syscall_opcode)
    return Interruption::none;
  const auto word = [&](int name) { return static_cast<uint64_t>(registers[name]); };
  const Transfer transfer = {
      {word(REG_RDI), word(REG_RSI), word(REG_RDX), word(REG_R10), word(REG_R8), word(REG_R9)}, *number, word(REG_RAX)};
  if (!is_cut_short(transfer) || has_other_signal_pending(context)) return Interruption::none;
  registers[REG_R11] = *number;
  registers[REG_RIP] = reinterpret_cast<greg_t>(unspool_resume_transfer);
  return Interruption::repeated;
}

}  // namespace

// `syscall` leaves the address of the next instruction in rcx.
Interruption undo_interruption(ucontext_t* context) {
  greg_t* const registers = context->uc_mcontext.gregs;
  const uint64_t call = registers[REG_RCX] - syscall_length;
  if (static_cast<uint64_t>(registers[REG_RIP]) == call) return Interruption::restarted;
  if (registers[REG_RIP] != registers[REG_RCX]) return Interruption::none;
  if (registers[REG_RAX] > 0) return resume_transfer(call, context);
  if (registers[REG_RAX] != -EINTR) return Interruption::none;
  if (has_other_signal_pending(context)) return Interruption::restarted;  // the failure is that one's
  const std::optional<uint32_t> number = find_call_number(call, context);
  if (!number || *number == SYS_close) return Interruption::failed;
  registers[REG_RAX] = *number;
  registers[REG_RIP] = static_cast<greg_t>(call);
  return Interruption::repeated;
}

}  // namespace unspool::preload
