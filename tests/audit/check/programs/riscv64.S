// A function is named for what is wrong with its table, unless it is "right" or "undecided".

#include "macros.inc"

fde right_leaf
  ret
end right_leaf

fde link_not_saved
  jal right_leaf
link_lost:
  ret
end link_not_saved

fde right_large_frame
  li t0, -0x12340
  add sp, sp, t0
  .cfi_def_cfa_offset 0x12340
  li t0, 0x12340
  add t0, t0, sp
  mv sp, t0
  .cfi_def_cfa_offset 0
  ret
end right_large_frame

bare shared_prologue
  addi sp, sp, -16
  sd ra, 8(sp)
  jr t0
end_bare shared_prologue

fde undecided_shared_prologue
  jal t0, shared_prologue
  .cfi_def_cfa_offset 16
  .cfi_offset ra, -8
saved:
  ld ra, 8(sp)
  addi sp, sp, 16
  .cfi_restore ra
  .cfi_def_cfa_offset 0
  ret
end undecided_shared_prologue

// The table's address and its bound are set long before.
fde case_not_described
  lla a4, cases
  li a3, 1
  .rept 20
  xor a1, a1, a2
  .endr
  bltu a3, a0, first_case
  slli a3, a0, 2
  add a3, a3, a4
  lw a3, 0(a3)
  add a4, a4, a3
  jr a4
first_case:
  ret
second_case:
  .cfi_def_cfa_offset 32
  ret
end case_not_described

.section .rodata
cases: .word first_case - cases, second_case - cases
