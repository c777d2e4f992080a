/* What the library cannot say in C++: taking its caller's registers, and system calls that leave errno alone. */

#if defined(__CET__)
#include <cet.h>
#else
#define _CET_ENDBR
#endif

/* Calls `target` with the first three arguments and, as the fourth, a Registers<X86_64> of the caller as it will be
   after the return: a mask of the known registers, then their values by DWARF number. */
.macro with_callers_registers name, target
  .globl \name
  .type \name, @function
  .p2align 4
\name:
  .cfi_startproc
  _CET_ENDBR
  lea 8(%rsp), %rax
  mov (%rsp), %rcx
  sub $152, %rsp
  .cfi_adjust_cfa_offset 152
  movq $0x1f0c8, (%rsp)
  mov %rbx, 32(%rsp)
  mov %rbp, 56(%rsp)
  mov %rax, 64(%rsp)
  mov %r12, 104(%rsp)
  mov %r13, 112(%rsp)
  mov %r14, 120(%rsp)
  mov %r15, 128(%rsp)
  mov %rcx, 136(%rsp)
  mov %rsp, %rcx
  call \target
  add $152, %rsp
  .cfi_adjust_cfa_offset -152
  ret
  .cfi_endproc
  .size \name, . - \name
.endm

  .text
  .hidden unspool_local_backtrace, unspool_local_walk
  with_callers_registers unspool_backtrace, unspool_local_backtrace
  with_callers_registers unspool_walk, unspool_local_walk

  .globl unspool_local_syscall
  .hidden unspool_local_syscall
  .type unspool_local_syscall, @function
  .p2align 4
unspool_local_syscall:
  .cfi_startproc
  mov 8(%rsp), %rax
  mov %rcx, %r10
  syscall
  ret
  .cfi_endproc
  .size unspool_local_syscall, . - unspool_local_syscall

  .section .note.GNU-stack, "", @progbits
