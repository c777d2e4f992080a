#include "unwind/arch/riscv64/traits.h"

#include <iterator>

#include "unwind/arch/bits.h"
#include "unwind/arch/riscv64/encoding.h"

namespace unspool {
namespace {

using unwind::Fields;
using unwind::Opcode;

constexpr char glibc_fiber_start[] = "\x82\x94\x4a\x85\x63\x04\x09\x00";  // jalr s1; mv a0, s2; beqz s2, +8

}  // namespace

const char* RiscV64::register_name(unsigned number) {
  static constexpr char names[][5] = {"zero", "ra",  "sp",  "gp",   "tp",   "t0",  "t1",  "t2",   "s0",  "s1",  "a0",
                                      "a1",   "a2",  "a3",  "a4",   "a5",   "a6",  "a7",  "s2",   "s3",  "s4",  "s5",
                                      "s6",   "s7",  "s8",  "s9",   "s10",  "s11", "t3",  "t4",   "t5",  "t6",  "ft0",
                                      "ft1",  "ft2", "ft3", "ft4",  "ft5",  "ft6", "ft7", "fs0",  "fs1", "fa0", "fa1",
                                      "fa2",  "fa3", "fa4", "fa5",  "fa6",  "fa7", "fs2", "fs3",  "fs4", "fs5", "fs6",
                                      "fs7",  "fs8", "fs9", "fs10", "fs11", "ft8", "ft9", "ft10", "ft11"};
  return number < std::size(names) ? names[number] : nullptr;
}

// A half-word that does not end in two set bits is a whole instruction or the end of one, so one begins after it. From
// there on, half-words that do end so come in pairs.
uint64_t RiscV64::previous_instruction(const Region& code, uint64_t address) {
  constexpr uint64_t longest_run = 64;
  uint64_t run = 0;
  while (run < longest_run && word_in<uint16_t>(code, address - 4 - 2 * run) % 4 == 3) ++run;
  return run % 2 != 0 ? address - 4 : address - 2;
}

unsigned RiscV64::padding_length(const Region& code, uint64_t address) {
  if (word_in<uint16_t>(code, address) == 0x0001) return 2;
  return word_in<uint32_t>(code, address) == 0x13 ? 4 : 0;
}

bool RiscV64::follows_call(const Region& code, uint64_t address) {
  const uint64_t start = previous_instruction(code, address);
  const Fields call = unwind::read_fields(code, start);
  const bool jumps = call.opcode == Opcode::jump || call.is(Opcode::jump_to_register, 0);
  return jumps && call.rd == return_column && start + call.length == address;
}

// glibc calls a fiber's function, and then setcontext() or exit().
bool RiscV64::is_fiber_exit(const Region& code, uint64_t address) {
  return code.matches(address - 2, glibc_fiber_start) || code.matches(address - 12, glibc_fiber_start);
}

bool RiscV64::is_in_fiber_exit(const Region& code, uint64_t address) {
  for (uint64_t back = 0; back <= 12; back += 2) {
    if (code.matches(address - back, glibc_fiber_start)) return true;
  }
  return false;
}

}  // namespace unspool
