/* As twin_x86_64.S. Compressed instructions would give the two different layouts. */

  .option norvc
  .text
  .globl twin_hop
  .type twin_hop, @function
twin_hop:
  .cfi_startproc
  addi sp, sp, -(FRAME + 8)
  .cfi_def_cfa_offset FRAME + 8
  sd ra, FRAME(sp)
  .cfi_offset ra, -8
  ld a5, 8(a0)
  sd a5, DECOY(sp)
  addi a0, a0, 16
  ld a5, 0(a0)
  jalr a5
  ld ra, FRAME(sp)
  .cfi_restore ra
  addi sp, sp, FRAME + 8
  .cfi_def_cfa_offset 0
  ret
  .cfi_endproc

  .section .note.GNU-stack, "", @progbits
