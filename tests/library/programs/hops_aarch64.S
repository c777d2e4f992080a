/* Frames that only handwritten code has. hops_x86_64.S tells what each is for. */

.macro function name
  .globl \name
  .type \name, %function
  .p2align 5
\name:
.endm

.macro call_next_hop
  ldr x1, [x0, 16]!
  blr x1
.endm

  .text
function hop_of_32_bytes
  .cfi_startproc
  sub sp, sp, 32
  .cfi_def_cfa_offset 32
  str x30, [sp, 24]
  .cfi_offset x30, -8
  call_next_hop
  ldr x30, [sp, 24]
  .cfi_restore x30
  add sp, sp, 32
  .cfi_def_cfa_offset 0
  ret
  .cfi_endproc

function hop_by_register
  .cfi_startproc
  stp x19, x30, [sp, -16]!
  .cfi_def_cfa_offset 16
  .cfi_offset x19, -16
  .cfi_offset x30, -8
  mov x19, sp
  .cfi_def_cfa_register x19
  and sp, x19, -64
  call_next_hop
  mov sp, x19
  ldp x19, x30, [sp], 16
  .cfi_def_cfa sp, 0
  .cfi_restore x19
  .cfi_restore x30
  ret
  .cfi_endproc

function hop_by_expression
  .cfi_startproc
  str x30, [sp, -16]!
  .cfi_def_cfa_offset 16
  .cfi_offset x30, -16
  mov x9, sp
  .cfi_def_cfa_register x9
  sub x10, sp, 16
  and sp, x10, -32
  str x9, [sp, 8]
  .cfi_escape 0x0f, 5, 0x8f, 8, 0x06, 0x23, 16 /* CFA = [sp + 8] + 16 */
  call_next_hop
  ldr x9, [sp, 8]
  mov sp, x9
  .cfi_def_cfa sp, 16
  ldr x30, [sp], 16
  .cfi_def_cfa_offset 0
  .cfi_restore x30
  ret
  .cfi_endproc

function hop_without_table
  stp x29, x19, [sp, -32]!
  str x30, [sp, 16]
  mov x19, 0
  mov x29, 0
  call_next_hop
  ldr x30, [sp, 16]
  ldp x29, x19, [sp], 32
  ret

function hop_with_wrong_table
  .cfi_startproc
  str x30, [sp, -16]!
  call_next_hop
  ldr x30, [sp], 16
  ret
  .cfi_endproc

function hop_with_endless_table
  .cfi_startproc
  stp x19, x30, [sp, -16]!
  adr x19, 1f
  .cfi_def_cfa_offset 64
  .cfi_register x30, x19
  call_next_hop
1:
  ldp x19, x30, [sp], 16
  ret
  .cfi_endproc

  .section .note.GNU-stack, "", %progbits
