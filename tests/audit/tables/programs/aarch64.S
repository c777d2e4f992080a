// Of its 40 bytes, fp points to a frame record during the 8 that follow the `mov`.

.macro frame sets_fp
  .cfi_startproc
  stp x29, x30, [sp, -32]!
  .cfi_def_cfa_offset 32
  .cfi_offset x29, -32
  .cfi_offset x30, -24
  .if \sets_fp
  mov x29, sp
  .else
  mov x29, x0
  .endif
  blr x1
  ldp x29, x30, [sp], 32
  .cfi_restore x29
  .cfi_restore x30
  .cfi_def_cfa_offset 0
  ret
  .cfi_endproc
.endm

  frame 1
  frame 0
