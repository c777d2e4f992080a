#include "unwind/arch/x86_64/traits.h"

#include <initializer_list>
#include <iterator>

namespace unspool {
namespace {

// The length of `ff /2`, an indirect call, from its opcode on; 0 if that is not what is at `address`.
unsigned indirect_call_length(const Region& code, uint64_t address) {
  uint8_t modrm = 0;
  if (!code.matches(address, "\xff") || !code.read(address + 1, modrm) || (modrm >> 3 & 7) != 2) return 0;
  const unsigned mode = modrm >> 6;
  if (mode == 3) return 2;
  const bool has_sib = (modrm & 7) == 4;
  uint8_t base = modrm;
  if (has_sib && !code.read(address + 2, base)) return 0;
  const unsigned displacement = mode == 1 ? 1 : (mode == 2 || (base & 7) == 5 ? 4 : 0);
  return 2 + (has_sib ? 1 : 0) + displacement;
}

// Whether `end` is reached from `start` with no jump taken and `kept` unchanged.
bool runs_into(const Region& code, uint64_t start, uint64_t end, uint8_t kept) {
  Instruction instruction;
  for (; start < end && X86_64::decode(code, start, instruction); start += instruction.length) {
    if (instruction.flow != Flow::next && !instruction.is_branch() && !instruction.is_call()) return false;
    if (kept == no_register) continue;
    if (instruction.is_call() || (instruction.clobbered >> kept & 1) != 0) return false;
    for (const Operation& operation : instruction.effects()) {
      if (operation.reg == kept && operation.kind != Operation::Kind::compare) return false;
    }
  }
  return start == end;
}

constexpr char glibc_fiber_exit[] = "\x48\x89\xdc\x48\x8b\x3c\x24";  // mov %rbx, %rsp; mov (%rsp), %rdi

}  // namespace

const char* X86_64::register_name(unsigned number) {
  static constexpr char names[][6] = {"rax",   "rdx",   "rcx",   "rbx",   "rsi",   "rdi",  "rbp",  "rsp",  "r8",
                                      "r9",    "r10",   "r11",   "r12",   "r13",   "r14",  "r15",  "rip",  "xmm0",
                                      "xmm1",  "xmm2",  "xmm3",  "xmm4",  "xmm5",  "xmm6", "xmm7", "xmm8", "xmm9",
                                      "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15"};
  return number < std::size(names) ? names[number] : nullptr;
}

bool X86_64::follows_call(const Region& code, uint64_t address) {
  if (code.matches(address - 5, "\xe8")) return true;
#pragma GCC unroll 5
  for (const unsigned length : {2, 3, 6, 4, 7}) {
    if (code.matches(address - length, "\xff") && indirect_call_length(code, address - length) == length) return true;
  }
  return false;
}

bool X86_64::is_signal_return(const Region& code, uint64_t address, bool interrupted) {
  // mov $SYS_rt_sigreturn, %rax or %eax; syscall. A sample inside the system call sees the address after it.
  constexpr char wide[] = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05";
  constexpr char narrow[] = "\xb8\x0f\0\0\0\x0f\x05";
  if (code.matches(address, wide) || code.matches(address, narrow)) return true;
  return interrupted && (code.matches(address - 7, wide) || code.matches(address - 9, wide) ||
                         code.matches(address - 5, narrow) || code.matches(address - 7, narrow));
}

bool X86_64::is_fiber_exit(const Region& code, uint64_t address) {
  // Every search asks, so most addresses are ruled out by the first bytes that the forms below can have.
  uint32_t head = 0;
  if (code.read(address, head) && head != 0xfa1e0ff3 && head != 0x48dc8948 && head != 0xe8ff3148 && head % 256 != 0xe8)
    return false;
  const uint64_t start = code.matches(address, "\xf3\x0f\x1e\xfa") ? address + 4 : address;  // endbr64
  const bool is_glibc = code.matches(start, glibc_fiber_exit);
  const bool is_boost = code.matches(start, "\x48\x31\xff\xe8");  // xor %rdi, %rdi; call _exit
  // goexit is nop; call goexit1; nop, and is entered after the first nop.
  const bool is_go = code.matches(address - 2, "\xcc\x90\xe8") && code.matches(address + 5, "\x90\xcc");
  return (is_glibc || is_boost || is_go) && !follows_call(code, address);
}

bool X86_64::is_in_fiber_exit(const Region& code, uint64_t address) {
  constexpr uint64_t longest = 26;
  if (is_fiber_exit(code, address)) return true;
  for (uint64_t back = 0; back < longest; ++back) {
    const uint64_t start = address - back;
    if (code.matches(start, glibc_fiber_exit))
      return is_fiber_exit(code, start) && runs_into(code, start, address, no_register);
  }
  return false;
}

bool X86_64::is_thread_root(const Region& code, uint64_t address) {
  constexpr uint64_t longest = 24;
  uint64_t start = address;
  while (!code.matches(start, "\x31\xed")) {  // xor %ebp, %ebp
    if (address - --start > longest) return false;
  }
  if (!runs_into(code, start, address, no_register)) return false;
  for (uint64_t at = address; at - start <= longest; ++at) {
    if (code.matches(at, "\x0f\x05\xf4")) return runs_into(code, address, at, no_register);  // syscall; hlt
  }
  return false;
}

bool X86_64::follows_clone(const Region& code, uint64_t address) {
  constexpr uint64_t longest_test = 16;
  constexpr uint64_t longest_preparation = 40;
  uint64_t after = address;
  while (!code.matches(after - 2, "\x0f\x05")) {
    if (address - --after > longest_test) return false;
  }
  if (!runs_into(code, after, address, rax)) return false;
  for (uint64_t back = 4; back < longest_preparation; ++back) {
    // mov $SYS_clone, %eax or %al; mov $SYS_clone3, %eax
    const uint64_t at = after - back;
    if (code.matches(at, "\xb8\x38\0\0\0") || code.matches(at, "\xb0\x38") || code.matches(at, "\xb8\xb3\x01\0\0")) {
      return runs_into(code, at, after - 2, no_register);
    }
  }
  return false;
}

}  // namespace unspool
