/* What the library cannot say in C++: taking its caller's registers, and system calls that leave errno alone. */

#define FRAME_SIZE 288
#define VALUE(number) (8 + 8 * number)(sp)

/* Calls `target` with the first three arguments and, as the fourth, a Registers<RiscV64> of the caller as it will be
   after the return: a mask of the known registers, then their values by DWARF number. The call has overwritten the
   caller's link register. */
.macro with_callers_registers name, target
  .globl \name
  .type \name, @function
  .p2align 2
\name:
  .cfi_startproc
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
  mv a3, sp
  call \target
  ld ra, FRAME_SIZE - 8(sp)
  .cfi_restore ra
  addi sp, sp, FRAME_SIZE
  .cfi_def_cfa_offset 0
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
  .p2align 2
unspool_local_syscall:
  .cfi_startproc
  mv a7, a6
  ecall
  ret
  .cfi_endproc
  .size unspool_local_syscall, . - unspool_local_syscall

  .section .rodata
  .globl unspool_local_signal_return
  .hidden unspool_local_signal_return
  .p2align 2
unspool_local_signal_return:
  li a7, 139 /* rt_sigreturn */
  ecall

  .section .note.GNU-stack, "", @progbits
