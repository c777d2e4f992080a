#pragma once

#include <elf.h>

#include <cstdint>

#include "unwind/arch/bits.h"
#include "unwind/arch/instruction.h"
#include "unwind/arch/link_register.h"
#include "unwind/bytes/region.h"
#include "unwind/tables/row.h"

namespace unspool {

// unwind/arch/x86_64/traits.h describes each member. Particular to this architecture:
//  - A frame record may lie anywhere in its frame. GCC puts it at the bottom, so fp does not tell the CFA.
//  - A return address may carry a signature in its top bits.
//  - A frame with SVE registers has a size that depends on the thread's vector length.
struct AArch64 : LinkRegisterTraits<AArch64> {
  static constexpr const char* name = "AArch64";
  static constexpr uint16_t elf_machine = EM_AARCH64;
  static constexpr uint8_t sframe_abi = 2;

  static constexpr uint8_t sp = 31;
  static constexpr uint8_t fp = 29;
  static constexpr uint8_t return_column = 30;
  static constexpr uint8_t alternate_link = no_register;
  static constexpr uint8_t system_call_result = 0;
  static constexpr uint8_t go_g_register = 28;
  static constexpr uint8_t vector_length = 46;
  static constexpr uint32_t callee_saved = 0x7ffU << 19;
  static constexpr uint32_t exception_registers = 0x3;
  static constexpr unsigned instruction_alignment = 4;

  static constexpr int32_t frame_record_cfa_offset = 16;
  static constexpr bool has_frame_record_at_top = false;

  static constexpr unsigned packed_cfa_bits = 11;
  static constexpr unsigned packed_return_slot_bits = 10;
  static constexpr unsigned packed_fp_slot_bits = 1;

  static constexpr uint16_t context_offsets[register_count] = {184, 192, 200, 208, 216, 224, 232, 240, 248, 256, 264,
                                                               272, 280, 288, 296, 304, 312, 320, 328, 336, 344, 352,
                                                               360, 368, 376, 384, 392, 400, 408, 416, 424, 432, 440};

  static constexpr uint8_t perf_numbers[register_count] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                                           11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                                           22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32};

  static constexpr unsigned kernel_register_count = 34;
  static constexpr const auto& kernel_register_indices = perf_numbers;
  static uint16_t machine_of_kernel_registers(const uint64_t* words) {
    return (words[33] & 0x10) != 0 ? EM_ARM : EM_AARCH64;
  }

  // Elsewhere the width of addresses is not known, and is taken to be the usual 48 bits.
  static uint64_t strip_return_address(uint64_t address) {
#if defined(__aarch64__)
    register uint64_t link asm("x30") = address;
    asm("hint #7" : "+r"(link));  // xpaclri, which does nothing where there are no signatures
    return link;
#else
    return address & ((uint64_t{1} << 48) - 1);
#endif
  }

  static const char* register_name(unsigned number);
  static bool decode(const Region& code, uint64_t address, Instruction& instruction);
  static unsigned padding_length(const Region& code, uint64_t address);
  static JumpTable find_jump_table(const Region& code, const PathToJump& path);
  static bool follows_call(const Region& code, uint64_t address);
  static bool is_fiber_exit(const Region& code, uint64_t address);
  static bool is_in_fiber_exit(const Region& code, uint64_t address);

  // Where the return address is while swapcontext() has overwritten the link register, which its table does not say.
  // Anywhere else it is the same value.
  static Rule link_in_saved_context(const Region& code, uint64_t address);

  // Whether `address` is in setcontext(), to which a fiber's exit jumps with its own address still in the link
  // register.
  static bool may_follow_fiber_exit(const Region& code, uint64_t address);

  static uint64_t previous_instruction(const Region& /*code*/, uint64_t address) { return address - 4; }

  // mov x8, #number; svc #0
  static bool makes_system_call(const Region& code, uint64_t address, uint32_t number) {
    return word_in<uint32_t>(code, address) == (0xd2800008 | number << 5) &&
           word_in<uint32_t>(code, address + 4) == 0xd4000001;
  }
};

}  // namespace unspool
