/* As twin_x86_64.S. */

  .text
  .globl twin_hop
  .type twin_hop, %function
twin_hop:
  .cfi_startproc
  sub sp, sp, FRAME + 8
  .cfi_def_cfa_offset FRAME + 8
  str x30, [sp, FRAME]
  .cfi_offset x30, -8
  ldr x1, [x0, 8]
  str x1, [sp, DECOY]
  ldr x1, [x0, 16]!
  blr x1
  ldr x30, [sp, FRAME]
  .cfi_restore x30
  add sp, sp, FRAME + 8
  .cfi_def_cfa_offset 0
  ret
  .cfi_endproc

  .section .note.GNU-stack, "", %progbits
