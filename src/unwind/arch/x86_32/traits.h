#pragma once

#include "unwind/arch/x86_64/traits.h"
#include "unwind/tables/row.h"

namespace unspool {

// A 32-bit x86 process on an x86-64 kernel. The tool walks it by its tables and frame pointers. Its code is not
// decoded, and its rows never pack.
struct X86_32 {
  static constexpr uint16_t elf_machine = EM_386;

  enum Register : uint8_t { eax, ecx, edx, ebx, esp, ebp, esi, edi, eip };

  // Each is the low half of this register of the kernel's.
  static constexpr uint8_t wide_registers[] = {X86_64::rax, X86_64::rcx, X86_64::rdx, X86_64::rbx, X86_64::rsp,
                                               X86_64::rbp, X86_64::rsi, X86_64::rdi, X86_64::rip};

  static constexpr unsigned register_count = 9;
  static constexpr uint8_t sp = esp;
  static constexpr uint8_t fp = ebp;
  static constexpr uint8_t pc = eip;
  static constexpr uint8_t return_column = eip;
  static constexpr uint8_t alternate_link = no_register;
  static constexpr uint8_t system_call_result = eax;
  static constexpr uint8_t vector_length = no_register;
  static constexpr uint32_t callee_saved = 1U << ebx | 1U << ebp | 1U << esi | 1U << edi;
  static constexpr uint32_t exception_registers = 1U << eax | 1U << edx;

  static constexpr int32_t call_push_size = 4;
  static constexpr int32_t stack_alignment = 4;
  static constexpr uint64_t red_zone = 0;
  static constexpr unsigned instruction_alignment = 1;
  static constexpr int32_t frame_record_cfa_offset = 8;
  static constexpr bool has_frame_record_at_top = true;
  static constexpr unsigned packed_cfa_bits = X86_64::packed_cfa_bits;
  static constexpr unsigned packed_return_slot_bits = 0;
  static constexpr unsigned packed_fp_slot_bits = X86_64::packed_fp_slot_bits;
  static constexpr uint16_t signal_context_offset = 0;
  static constexpr uint16_t context_offsets[register_count] = {};

  static uint64_t strip_return_address(uint64_t address) { return address; }
  static bool follows_call(const Region& code, uint64_t address) { return X86_64::follows_call(code, address); }

  // If the code that returns from a signal handler starts there. It has two forms, so the walker is given a row.
  static const Row* row_of_signal_return(const Region& code, uint64_t address);

  static bool decode(const Region& /*code*/, uint64_t /*address*/, Instruction& /*instruction*/) { return false; }
  static unsigned padding_length(const Region& /*code*/, uint64_t /*address*/) { return 0; }
  static bool is_signal_return(const Region& /*code*/, uint64_t /*address*/, bool /*interrupted*/) { return false; }
  static bool is_thread_root(const Region& /*code*/, uint64_t /*address*/) { return false; }
  static bool is_fiber_exit(const Region& /*code*/, uint64_t /*address*/) { return false; }
  static bool is_in_fiber_exit(const Region& /*code*/, uint64_t /*address*/) { return false; }
  static bool follows_clone(const Region& /*code*/, uint64_t /*address*/) { return false; }
};

}  // namespace unspool
