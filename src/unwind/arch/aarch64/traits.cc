#include "unwind/arch/aarch64/traits.h"

#include <iterator>

#include "unwind/arch/bits.h"

namespace unspool {
namespace {

constexpr uint32_t nop = 0xd503201f;
constexpr uint32_t move_x19_to_x0 = 0xaa1303e0;

uint32_t word(const Region& code, uint64_t address) { return word_in<uint32_t>(code, address); }

}  // namespace

const char* AArch64::register_name(unsigned number) {
  static constexpr char general[][4] = {"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",  "x10",
                                        "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
                                        "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp",  "pc"};
  static constexpr char vector[][4] = {"v0",  "v1",  "v2",  "v3",  "v4",  "v5",  "v6",  "v7",  "v8",  "v9",  "v10",
                                       "v11", "v12", "v13", "v14", "v15", "v16", "v17", "v18", "v19", "v20", "v21",
                                       "v22", "v23", "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31"};
  constexpr unsigned first_vector = 64;
  if (number < std::size(general)) return general[number];
  if (number == vector_length) return "vg";
  return number - first_vector < std::size(vector) ? vector[number - first_vector] : nullptr;
}

unsigned AArch64::padding_length(const Region& code, uint64_t address) { return word(code, address) == nop ? 4 : 0; }

bool AArch64::follows_call(const Region& code, uint64_t address) {
  const uint32_t before = word(code, address - 4);
  const bool is_bl = bits(before, 31, 26) == 0b100101;
  const bool is_blr = (before & 0xfefff000) == 0xd63f0000;  // with or without authentication
  return address % 4 == 0 && (is_bl || is_blr);
}

// glibc's is: perhaps nop or bti; mov x0, x19; cbnz x0, setcontext; b exit.
bool AArch64::is_fiber_exit(const Region& code, uint64_t address) {
  constexpr uint32_t bti_c = 0xd503245f;
  if (word(code, address) == nop || word(code, address) == bti_c) address += 4;
  return word(code, address) == move_x19_to_x0 && (word(code, address + 4) & 0xff00001f) == 0xb5000000 &&
         bits(word(code, address + 8), 31, 26) == 0b000101 && !follows_call(code, address);
}

// glibc's stores the link as the x1 of the context at x0, and loads the address of its last lines in its place. Once
// x0 is the operation of sigprocmask, x2 still points to that context's signal mask.
Rule AArch64::link_in_saved_context(const Region& code, uint64_t address) {
  constexpr uint32_t store_link = 0xa90bf81f;  // stp xzr, x30, [x0, #184]
  constexpr uint32_t clear_x0 = 0xd2800000;
  constexpr int32_t mask_offset = 40;
  constexpr uint64_t longest = 320;
  bool has_x0 = true;
  for (uint64_t at = address - 4; address - at < longest; at -= 4) {
    const uint32_t instruction = word(code, at);
    if (instruction == clear_x0) has_x0 = false;
    if ((instruction & 0xff00001f) != 0x1000001e || word(code, at - 4) != store_link) continue;  // adr x30
    if (address >= at + 4 * uint64_t{bits(instruction, 23, 5)}) break;
    return has_x0 ? Rule{Rule::Kind::at_register, 0, context_offsets[1]}
                  : Rule{Rule::Kind::at_register, 2, context_offsets[1] - mask_offset};
  }
  return {};
}

// glibc has the exit right after that function.
bool AArch64::may_follow_fiber_exit(const Region& code, uint64_t address) {
  constexpr uint64_t longest = 320;
  for (uint64_t at = address; at - address < longest; at += 4) {
    if (word(code, at) != move_x19_to_x0 || !is_fiber_exit(code, at)) continue;
    const uint64_t back = 4 * ((uint64_t{1} << 19) - bits(word(code, at + 4), 23, 5));
    return back < longest && at + 4 - back <= address;
  }
  return false;
}

bool AArch64::is_in_fiber_exit(const Region& code, uint64_t address) {
  return is_fiber_exit(code, address) || is_fiber_exit(code, address - 4) || is_fiber_exit(code, address - 8);
}

}  // namespace unspool
