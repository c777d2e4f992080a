/* What each architecture's assembly file shares. Those do what the library cannot say in C++: take its caller's
   registers, and make system calls that leave errno alone. Each defines LANDING_PAD first. */

.macro function name
  .globl \name
  .type \name, %function
  .p2align 4
\name:
  .cfi_startproc
  LANDING_PAD
.endm

.macro end name
  .cfi_endproc
  .size \name, . - \name
.endm

/* The file's own with_callers_registers calls its second function with the first three arguments and, as the fourth,
   the Registers of the caller as it will be after the return: a mask of the known ones, then their values by DWARF
   number. The call has overwritten the caller's link register, if it has one. */
.macro entry_points
  with_callers_registers unspool_backtrace, unspool_local_backtrace
  with_callers_registers unspool_walk, unspool_local_walk
.endm

  .section .note.GNU-stack, "", %progbits
  .text
  .hidden unspool_local_backtrace, unspool_local_walk, unspool_local_syscall
