// A function whose table is wrong in a way that nothing can notice: the slot that it names holds a true return address.

  .text
  .globl main
  .type main, @function
main:
  .cfi_startproc
  push %rbx
  .cfi_def_cfa_offset 16
  call liar
  xor %eax, %eax
  pop %rbx
  .cfi_def_cfa_offset 8
  ret
  .cfi_endproc
  .size main, . - main

  .type liar, @function
liar:
  .cfi_startproc
  sub $8, %rsp
  .cfi_def_cfa_offset 32  // skips main
  xchg %rax, %rbx
  xchg %rax, %rbx
  add $8, %rsp
  .cfi_def_cfa_offset 8
  ret
  .cfi_endproc

  .section .note.GNU-stack, "", @progbits
