#pragma once

#include <elf.h>

#include <cstdint>

#include "unwind/arch/bits.h"
#include "unwind/arch/instruction.h"
#include "unwind/arch/link_register.h"
#include "unwind/bytes/region.h"

namespace unspool {

// unwind/arch/x86_64/traits.h describes each member. Particular to this architecture:
//  - C code often has no unwind tables at all.
//  - fp points above its frame record, at the CFA, and a leaf's record may lack the return address.
//  - Instructions are two or four bytes long, and a far call or jump is a pair of them.
struct RiscV64 : LinkRegisterTraits<RiscV64> {
  static constexpr const char* name = "RISC-V";
  static constexpr uint16_t elf_machine = EM_RISCV;
  static constexpr uint8_t sframe_abi = 0;

  static constexpr uint8_t sp = 2;
  static constexpr uint8_t fp = 8;
  static constexpr uint8_t return_column = 1;
  static constexpr uint8_t alternate_link = 5;  // t0, for the routines that save a prologue's registers
  static constexpr uint8_t system_call_result = 10;
  static constexpr uint8_t go_g_register = 27;
  static constexpr uint8_t vector_length = no_register;
  static constexpr uint32_t callee_saved = 0x3U << 8 | 0x3ffU << 18;
  static constexpr uint32_t exception_registers = 0x3U << 10;
  static constexpr unsigned instruction_alignment = 2;

  static constexpr int32_t frame_record_cfa_offset = 0;
  static constexpr bool has_frame_record_at_top = true;

  static constexpr unsigned packed_cfa_bits = 15;
  static constexpr unsigned packed_return_slot_bits = 4;
  static constexpr unsigned packed_fp_slot_bits = 3;

  // The kernel keeps the pc in the place of x0, which is always zero and is never asked for.
  static constexpr uint16_t context_offsets[register_count] = {176, 184, 192, 200, 208, 216, 224, 232, 240, 248, 256,
                                                               264, 272, 280, 288, 296, 304, 312, 320, 328, 336, 344,
                                                               352, 360, 368, 376, 384, 392, 400, 408, 416, 424, 176};

  static constexpr uint8_t perf_numbers[register_count] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                                           11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                                           22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 0};

  static constexpr unsigned kernel_register_count = 32;
  static constexpr const auto& kernel_register_indices = perf_numbers;
  static uint16_t machine_of_kernel_registers(const uint64_t* /*words*/) { return EM_RISCV; }

  static uint64_t strip_return_address(uint64_t address) { return address; }

  static const char* register_name(unsigned number);
  static bool decode(const Region& code, uint64_t address, Instruction& instruction);
  static unsigned padding_length(const Region& code, uint64_t address);
  static JumpTable find_jump_table(const Region& code, const PathToJump& path);
  static bool follows_call(const Region& code, uint64_t address);
  static bool is_fiber_exit(const Region& code, uint64_t address);
  static bool is_in_fiber_exit(const Region& code, uint64_t address);

  static uint64_t previous_instruction(const Region& code, uint64_t address);

  // li a7, number; ecall
  static bool makes_system_call(const Region& code, uint64_t address, uint32_t number) {
    return word_in<uint32_t>(code, address) == (0x893 | number << 20) && word_in<uint32_t>(code, address + 4) == 0x73;
  }
};

}  // namespace unspool
