// The return address in its register, saved alone, saved with the frame pointer, and signed with each key.

.macro function name
  .type \name, @function
\name:
  .cfi_startproc
.endm

.macro end name
  .cfi_endproc
  .size \name, . - \name
.endm

.macro frame_record
  stp x29, x30, [sp, -32]!
  .cfi_def_cfa_offset 32
  .cfi_offset x29, -32
  .cfi_offset x30, -24
  mov x29, sp
  .cfi_def_cfa_register x29
  bl leaf
  ldp x29, x30, [sp], 32
  .cfi_restore x30
  .cfi_restore x29
  .cfi_def_cfa sp, 0
.endm

.arch armv8.3-a
.text
function leaf
  sub sp, sp, 4096
  .cfi_def_cfa_offset 4096
  add sp, sp, 4096
  .cfi_def_cfa_offset 0
  ret
end leaf

function link_alone
  str x30, [sp, -16]!
  .cfi_def_cfa_offset 16
  .cfi_offset x30, -16
  bl leaf
  ldr x30, [sp], 16
  .cfi_restore x30
  .cfi_def_cfa_offset 0
  ret
end link_alone

function framed
  frame_record
  ret
end framed

function key_a
  paciasp
  .cfi_negate_ra_state
  frame_record
  autiasp
  .cfi_negate_ra_state
  ret
end key_a

function key_b
  .cfi_b_key_frame
  pacibsp
  .cfi_negate_ra_state
  frame_record
  autibsp
  .cfi_negate_ra_state
  ret
end key_b
