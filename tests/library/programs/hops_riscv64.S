/* Frames that only handwritten code has. hops_x86_64.S tells what each is for. */

.macro function name
  .globl \name
  .type \name, @function
  .p2align 5
\name:
.endm

.macro call_next_hop
  addi a0, a0, 16
  ld a5, 0(a0)
  jalr a5
.endm

  .text
function hop_of_32_bytes
  .cfi_startproc
  addi sp, sp, -32
  .cfi_def_cfa_offset 32
  sd ra, 24(sp)
  .cfi_offset ra, -8
  call_next_hop
  ld ra, 24(sp)
  .cfi_restore ra
  addi sp, sp, 32
  .cfi_def_cfa_offset 0
  ret
  .cfi_endproc

function hop_by_register
  .cfi_startproc
  addi sp, sp, -16
  .cfi_def_cfa_offset 16
  sd ra, 8(sp)
  sd s1, 0(sp)
  .cfi_offset ra, -8
  .cfi_offset s1, -16
  mv s1, sp
  .cfi_def_cfa_register s1
  andi sp, sp, -64
  call_next_hop
  mv sp, s1
  .cfi_def_cfa_register sp
  ld ra, 8(sp)
  ld s1, 0(sp)
  .cfi_restore ra
  .cfi_restore s1
  addi sp, sp, 16
  .cfi_def_cfa_offset 0
  ret
  .cfi_endproc

function hop_by_expression
  .cfi_startproc
  mv t1, sp
  .cfi_def_cfa_register t1
  addi sp, sp, -32
  sd ra, 24(sp)
  .cfi_offset ra, -8
  andi sp, sp, -32
  sd t1, 8(sp)
  .cfi_escape 0x0f, 3, 0x72, 8, 0x06 /* CFA = [sp + 8] */
  call_next_hop
  ld t1, 8(sp)
  ld ra, -8(t1)
  .cfi_restore ra
  mv sp, t1
  .cfi_def_cfa sp, 0
  ret
  .cfi_endproc

function hop_without_table
  addi sp, sp, -32
  sd s0, 24(sp)
  sd s1, 16(sp)
  sd ra, 8(sp)
  li s0, 0
  li s1, 0
  call_next_hop
  ld s0, 24(sp)
  ld s1, 16(sp)
  ld ra, 8(sp)
  addi sp, sp, 32
  ret

function hop_with_wrong_table
  .cfi_startproc
  addi sp, sp, -16
  sd ra, 8(sp)
  call_next_hop
  ld ra, 8(sp)
  addi sp, sp, 16
  ret
  .cfi_endproc

function hop_with_endless_table
  .cfi_startproc
  addi sp, sp, -16
  sd ra, 8(sp)
  sd s1, 0(sp)
  lla s1, 1f
  .cfi_def_cfa_offset 64
  .cfi_register ra, s1
  call_next_hop
1:
  ld ra, 8(sp)
  ld s1, 0(sp)
  addi sp, sp, 16
  ret
  .cfi_endproc

  .section .note.GNU-stack, "", @progbits
