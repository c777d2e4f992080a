/* What each architecture's assembly file shares. Those do what the library cannot say in C++: take its caller's
   registers, make system calls that leave errno alone, and switch stacks. Each defines LANDING_PAD first. */

.macro function name
  .ifc \name,_Unwind_Backtrace
  .weak \name /* as its accessors are */
  .else
  .globl \name
  .endif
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

/* The file's own with_callers_registers calls its second function with the first four arguments and, as the fifth,
   the Registers of the caller as it will be after the return: a mask of the known ones, then their values by DWARF
   number. The call has overwritten the caller's link register, if it has one. */
.macro entry_points
  with_callers_registers unspool_walk, unspool_local_walk
#ifdef UNSPOOL_SHIM
  with_callers_registers backtrace, unspool_local_backtrace
  with_callers_registers unw_backtrace, unspool_local_backtrace
  with_callers_registers _Unwind_Backtrace, unspool_local_unwind_backtrace
  .hidden unspool_local_unwind_backtrace
#else
  with_callers_registers unspool_backtrace, unspool_local_backtrace
  with_callers_registers unspool_capture, unspool_local_capture
  .hidden unspool_local_capture
#endif
.endm

  .section .note.GNU-stack, "", %progbits
  .text
  .hidden unspool_local_backtrace, unspool_local_walk, unspool_local_syscall, unspool_local_call_on_stack
