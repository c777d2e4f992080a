#define LANDING_PAD
#include "library/assembly.inc"

#define FRAME_SIZE 288
#define VALUE(number) (8 + 8 * number)(sp)

.macro with_callers_registers name, target
function \name
  mv t0, sp
  addi sp, sp, -FRAME_SIZE
  .cfi_def_cfa_offset FRAME_SIZE
  sd ra, FRAME_SIZE - 8(sp)
  .cfi_offset ra, -8
  li t1, 0x10ffc0304
  sd t1, 0(sp)
  sd t0, VALUE(2)
  .irp number, 8, 9, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27
  sd x\number, VALUE(\number)
  .endr
  sd ra, VALUE(32)
  mv a4, sp
  call \target
  ld ra, FRAME_SIZE - 8(sp)
  .cfi_restore ra
  addi sp, sp, FRAME_SIZE
  .cfi_def_cfa_offset 0
  ret
end \name
.endm

  entry_points

function unspool_local_syscall
  mv a7, a6
  ecall
  ret
end unspool_local_syscall

function unspool_local_call_on_stack
  addi sp, sp, -16
  .cfi_def_cfa_offset 16
  sd ra, 8(sp)
  sd s0, 0(sp)
  .cfi_offset ra, -8
  .cfi_offset s0, -16
  addi s0, sp, 16
  .cfi_def_cfa s0, 0
  mv sp, a2
  jalr a1
  addi sp, s0, -16
  .cfi_def_cfa sp, 16
  ld ra, 8(sp)
  ld s0, 0(sp)
  .cfi_restore ra
  .cfi_restore s0
  addi sp, sp, 16
  .cfi_def_cfa_offset 0
  ret
end unspool_local_call_on_stack

  .section .rodata
  .globl unspool_local_signal_return
  .hidden unspool_local_signal_return
  .p2align 2
unspool_local_signal_return:
  li a7, 139 /* rt_sigreturn */
  ecall
