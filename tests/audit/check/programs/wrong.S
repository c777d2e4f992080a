// One function for each kind of fault that shipped libraries have. Labels mark where a row turns wrong.
#include "macros.inc"

fde helper
  ret
end helper

fde undescribed_pushes
  push %rbx
one_push:
  push %rbp
two_pushes:
  pop %rbp
one_push_left:
  pop %rbx
  ret
end undescribed_pushes

fde undescribed_frame
  sub $0x108, %rsp
in_frame:
  call helper
  add $0x108, %rsp
  ret
end undescribed_frame

fde moves_under_its_cfa
  save %rbx
  sub $32, %rsp
moved:
  call helper
  call helper
  add $32, %rsp
  reload %rbx
  ret
end moves_under_its_cfa

fde cfa_not_back
  grow 24
  add $24, %rsp
at_return:
  ret
end cfa_not_back

fde late_row
  grow 8
  add $8, %rsp
stale:
  mov %rsi, %rax
  test %rdi, %rdi
  .cfi_def_cfa_offset 8
  ret
end late_row

fde undescribed_flags
  pushf
flags_pushed:
  pop %rax
  ret
end undescribed_flags

fde wrong_slot
  push %rbx
  .cfi_def_cfa_offset 16
  .cfi_offset %rbx, -24
misplaced:
  reload %rbx
  ret
end wrong_slot

fde clobbers
  xor %r12d, %r12d
clobbered:
  ret
end clobbers

fde wrong_return_address
  grow 8
  .cfi_offset %rip, -16
elsewhere:
  grow -8
  .cfi_offset %rip, -8
  ret
end wrong_return_address

fde saves_a_stranger
  push %rbx
  .cfi_def_cfa_offset 16
  .cfi_offset %rsi, -16
stranger:
  pop %rbx
  .cfi_def_cfa_offset 8
  .cfi_restore %rsi
  ret
end saves_a_stranger

fde outlives_frame_pointer
  save %rbp
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  pop %rbp
popped:
  ret
end outlives_frame_pointer

fde wrong_case
  save %rbx
  cmp $1, %edi
  ja 1f
  lea cases(%rip), %rdx
  movslq (%rdx,%rdi,4), %rax
  add %rdx, %rax
  jmp *%rax
1:
  reload %rbx
  ret
second_case:
  call helper
  ud2
end wrong_case

fde has_cold_part
  grow 40
  test %edi, %edi
  jz cold_part
  grow -40
  ret
end has_cold_part

.subsection 1
fde cold_part
  ud2
end cold_part
.subsection 0

fde after_call
  grow 8
  call helper
  .cfi_def_cfa_offset 32
returned:
  add $8, %rsp
  .cfi_def_cfa_offset 8
  ret
end after_call

fde early_first_row
  .cfi_def_cfa_offset 16
  push %rax
  grow -8
  ret
end early_first_row

.section .rodata
cases:
  .long 1b - cases, second_case - cases
