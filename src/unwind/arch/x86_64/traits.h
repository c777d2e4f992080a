#pragma once

#include <elf.h>

#include <cstdint>

#include "unwind/arch/instruction.h"
#include "unwind/bytes/region.h"

namespace unspool {

// Everything that the shared code knows about x86-64. To port unspool, write this struct for the new architecture and
// add it to unwind/arch/architectures.h; one with a link register starts from unwind/arch/link_register.h. A `code`
// argument is a whole executable segment, so that a function may look at the bytes before an address too.
struct X86_64 {
  static constexpr const char* name = "x86-64";
  static constexpr uint16_t elf_machine = EM_X86_64;
  static constexpr uint8_t sframe_abi = 3;  // 0 where SFrame does not define the architecture

  enum Register : uint8_t { rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8, r9, r10, r11, r12, r13, r14, r15, rip };

  static constexpr unsigned register_count = 17;
  static constexpr uint8_t sp = rsp;
  static constexpr uint8_t fp = rbp;
  static constexpr uint8_t pc = rip;
  static constexpr uint8_t return_column = rip;
  static constexpr uint8_t alternate_link =
      no_register;  // a second register that a call may leave its return address in
  static constexpr uint8_t system_call_result = rax;
  static constexpr uint8_t go_g_register = r14;          // in which Go's code keeps its goroutine
  static constexpr uint8_t vector_length = no_register;  // a number by which tables ask for a constant of the thread
  static constexpr uint32_t callee_saved = 1U << rbx | 1U << rbp | 1U << r12 | 1U << r13 | 1U << r14 | 1U << r15;
  static constexpr uint32_t exception_registers = 1U << rax | 1U << rdx;  // carry an exception to its handler

  // What a call pushes. It is 0 where the return address arrives in a link register instead.
  static constexpr int32_t call_push_size = 8;
  static constexpr int32_t stack_alignment = 16;  // of sp at a call
  static constexpr uint64_t red_zone = 128;
  static constexpr unsigned instruction_alignment = 1;

  // A frame record is the caller's fp with the return address above it, and ends at fp + this. At the top of its frame,
  // that is the CFA.
  static constexpr int32_t frame_record_cfa_offset = 16;
  static constexpr bool has_frame_record_at_top = true;

  // How a packed rule shares its 22 bits of distances.
  static constexpr unsigned packed_cfa_bits = 16;
  static constexpr unsigned packed_return_slot_bits = 0;
  static constexpr unsigned packed_fp_slot_bits = 6;

  // Where the kernel saves each register, from the sp that the signal trampoline starts with.
  static constexpr uint16_t signal_context_offset = 0;  // of the ucontext_t
  static constexpr uint16_t context_offsets[register_count] = {144, 136, 152, 128, 112, 104, 120, 160, 40,
                                                               48,  56,  64,  72,  80,  88,  96,  168};

  // Each register's number in perf's samples.
  static constexpr uint8_t perf_numbers[register_count] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8};

  // Each register's word in the kernel's struct pt_regs, and the machine that the thread with those runs as.
  static constexpr unsigned kernel_register_count = 21;
  static constexpr uint8_t kernel_register_indices[register_count] = {10, 12, 11, 5, 13, 14, 4, 19, 9,
                                                                      8,  7,  6,  3, 2,  1,  0, 16};
  static uint16_t machine_of_kernel_registers(const uint64_t* words) {
    return (words[17] & 0xffff) == 0x23 ? EM_386 : EM_X86_64;
  }

  // A return address without any bits that are not part of the address.
  static uint64_t strip_return_address(uint64_t address) { return address; }

  // Null for a number that has no name.
  static const char* register_name(unsigned number);

  // False if the bytes are no instruction that we know.
  static bool decode(const Region& code, uint64_t address, Instruction& instruction);

  // The length of the no-op at `address`, or 0.
  static unsigned padding_length(const Region& code, uint64_t address);

  // The table that an indirect jump goes through.
  static JumpTable find_jump_table(const Region& code, const PathToJump& path);

  // Whether the bytes before `address` can be a call instruction.
  static bool follows_call(const Region& code, uint64_t address);

  // Whether `address` is in the code that returns from a signal handler. If not `interrupted`, only its start counts.
  static bool is_signal_return(const Region& code, uint64_t address, bool interrupted);

  // Whether `address` is in code that, as the ABI asks of a thread's first frame, clears fp and never returns.
  static bool is_thread_root(const Region& code, uint64_t address);

  // Whether `address` is what makecontext() or its like plants as the return address of a fiber's first function.
  static bool is_fiber_exit(const Region& code, uint64_t address);

  // Whether `address` is anywhere in the few instructions that run once that function has returned.
  static bool is_in_fiber_exit(const Region& code, uint64_t address);

  // Whether `address` comes so soon after a system call that starts a thread that `system_call_result` still holds the
  // result, which is 0 in the new thread.
  static bool follows_clone(const Region& code, uint64_t address);
};

}  // namespace unspool
