#if defined(__CET__)
#include <cet.h>
#define LANDING_PAD _CET_ENDBR
#else
#define LANDING_PAD
#endif

#include "library/assembly.inc"

.macro with_callers_registers name, target
function \name
  lea 8(%rsp), %rax
  mov (%rsp), %r8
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
  mov %r8, 136(%rsp)
  mov %rsp, %r8
  call \target
  add $152, %rsp
  .cfi_adjust_cfa_offset -152
  ret
end \name
.endm

  entry_points

function unspool_local_syscall
  mov 8(%rsp), %rax
  mov %rcx, %r10
  syscall
  ret
end unspool_local_syscall

function unspool_local_call_on_stack
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  mov %rdx, %rsp
  call *%rsi
  leave
  .cfi_def_cfa %rsp, 8
  .cfi_restore %rbp
  ret
end unspool_local_call_on_stack
