// A table that has the frame at twice its size for three instructions.

  .text
  .globl main
  .type main, %function
main:
  .cfi_startproc
  stp x29, x30, [sp, -16]!
  .cfi_def_cfa_offset 32
  .cfi_offset x30, -24
  mov w0, 0
  nop
  ldp x29, x30, [sp], 16
  .cfi_def_cfa_offset 0
  .cfi_restore x30
  ret
  .cfi_endproc
  .size main, . - main

  .section .note.GNU-stack, "", %progbits
