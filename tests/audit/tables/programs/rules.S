// Tables of each kind that SFrame can and cannot hold. The code is filler, and never runs.

.macro function name
  .globl \name
  .type \name, @function
\name:
  .cfi_startproc
.endm

.macro end name
  .cfi_endproc
  .size \name, . - \name
.endm

.macro bytes count
  .fill \count, 1, 0x90
.endm

  .text
#ifdef COUNTED

function framed
  bytes 1
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  bytes 3
  .cfi_def_cfa_register %rbp
  bytes 995
  .cfi_def_cfa %rsp, 8
  bytes 1
end framed

function frameless
  bytes 985
  .cfi_def_cfa_offset 64
  bytes 9
  .cfi_def_cfa_offset 4096
  bytes 1
end frameless

#else

function widths
.irp offset, 127, 128, 129, 32767, 32768, 32769, 1000000
  bytes 1
  .cfi_def_cfa_offset \offset
.endr
  .cfi_def_cfa_offset 8
.irp offset, -128, -136, -32768, -32776
  bytes 100
  .cfi_offset %rbp, \offset
.endr
  bytes 1
end widths

function many_rows
.rept 33000
  bytes 1
  .cfi_adjust_cfa_offset 8
  bytes 1
  .cfi_adjust_cfa_offset -8
.endr
  bytes 1
end many_rows

function realigned
  bytes 1
  .cfi_def_cfa %r10, 0
  bytes 1
  .cfi_escape 0x10, 6, 2, 0x76, 0     // rbp = [rbp]
  bytes 1
  .cfi_escape 0x0f, 3, 0x76, 0x78, 6  // CFA = [rbp - 8]
  bytes 1
end realigned

function return_in_register
  .cfi_register %rip, %rdi
  bytes 1
  .cfi_offset %rip, -24
  .cfi_register %rbp, %r9
  bytes 1
end return_in_register

function trampoline
  .cfi_signal_frame
  bytes 1
end trampoline

function outermost
  .cfi_undefined %rip
  bytes 1
end outermost

function load_and_add
  bytes 1
  .cfi_escape 0x0f, 5, 0x77, 8, 6, 0x23, 8  // CFA = [rsp + 8] + 8
  bytes 2
  .cfi_def_cfa %rsp, 8
  bytes 1
end load_and_add

function aligned_cfa
  .cfi_escape 0x0f, 5, 0x77, 32, 0x09, 0xf0, 0x1a  // CFA = (rsp + 32) & -16
  bytes 1
end aligned_cfa

function other_sp
  .cfi_register %rsp, %r8
  bytes 1
end other_sp

function lost_fp
  .cfi_undefined %rbp
  bytes 1
end lost_fp

function fp_from_cfa
  .cfi_val_offset %rbp, -16
  bytes 1
end fp_from_cfa

function damaged
  bytes 1
  .cfi_escape 0x0b  // restore_state, with nothing remembered
  bytes 1
end damaged

#endif
  .section .note.GNU-stack, "", @progbits
