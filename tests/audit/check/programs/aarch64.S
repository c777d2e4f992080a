// A function is named for what is wrong with its table, unless it is "right" or "undecided".

#include "macros.inc"
.arch armv8.3-a+sve

.macro open_frame
  stp x29, x30, [sp, -16]!
  .cfi_adjust_cfa_offset 16
  .cfi_offset x29, -16
  .cfi_offset x30, -8
.endm

.macro close_frame
  ldp x29, x30, [sp], 16
  .cfi_restore x29
  .cfi_restore x30
  .cfi_def_cfa sp, 0
.endm

fde right_leaf
  ret
end right_leaf

fde link_not_saved
  bl right_leaf
link_lost:
  ret
end link_not_saved

fde link_not_saved_for_abort
  cbnz x0, 1f
never_returns:
  bl right_leaf
1:
  ret
end link_not_saved_for_abort

fde right_probes
  sub x9, sp, 0x18000
  .cfi_def_cfa x9, 0x18000
1:
  sub sp, sp, 0x1000
  cmp sp, x9
  str xzr, [sp]
  b.ne 1b
  .cfi_def_cfa_register sp
  add sp, sp, 0x18000
  .cfi_def_cfa_offset 0
  ret
end right_probes

fde undecided_long_jump
  mov x1, 1
  .cfi_def_cfa x0, 0
  .cfi_offset x30, 88
in_buffer:
  ldr x30, [x0, 88]
  ret
end undecided_long_jump

fde right_signing
  paciasp
  .cfi_negate_ra_state
  open_frame
  bl right_leaf
  close_frame
  autiasp
  .cfi_negate_ra_state
  ret
end right_signing

fde signing_not_described
  pacia x30, sp
signed:
  retaa
end signing_not_described

fde authentication_not_described
  paciasp
  .cfi_negate_ra_state
  autiasp
authenticated:
  ret
end authentication_not_described

fde right_large_frame
  mov x12, 0x2340
  movk x12, 1, lsl 16
  sub sp, sp, x12
  .cfi_def_cfa_offset 0x12340
  add x12, sp, x12
  mov sp, x12
  .cfi_def_cfa_offset 0
  ret
end right_large_frame

fde right_moved_instruction
  b veneer
back:
  .cfi_def_cfa_offset 16
  add sp, sp, 16
  .cfi_def_cfa_offset 0
  ret
end right_moved_instruction
  brk 0
veneer:
  sub sp, sp, 16
  b back

fde return_column_too_early
  .cfi_return_column x15
  mov x15, x30
  ret x15
end return_column_too_early

fde undecided_vectors
  open_frame
  mov x29, sp
  .cfi_def_cfa_register x29
  addvl sp, sp, -2
  bl right_leaf
  addvl sp, sp, 2
  .cfi_def_cfa_register sp
vectors_gone:
  close_frame
  ret
end undecided_vectors

fde undecided_link_in_scratch
  mov x15, x30
  .cfi_register x30, x15
  bl right_leaf
helper_returned:
  ret x15
end undecided_link_in_scratch

// The table's address is kept across a call, and the case is too far for a signed byte.
fde case_not_described
  open_frame
  adr x29, cases
  bl right_leaf
  cmp w0, 1
  b.hi 1f
  adr x1, 1f
  ldrb w2, [x29, x0]
  add x1, x1, x2, lsl 2
  br x1
1:
  .rept 200
  brk 0
  .endr
far_case:
  .cfi_def_cfa_offset 32
  b far_case
end case_not_described

.section .rodata
cases: .byte 0, 200
