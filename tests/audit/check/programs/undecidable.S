// Functions that cannot be judged, and code without a table, between functions that agree.
#include "macros.inc"

fde before
  save %rbx
  reload %rbx
  ret
end before

fde holds_data
  lea constants(%rip), %rax
  ret
constants:
  .byte 0x53, 0x55, 0x50, 0x50, 0xc3  // as code: four pushes and a return
end holds_data

fde has_unknown_instruction
  save %rbx
unknown:
  .byte 0x06
  reload %rbx
  ret
end has_unknown_instruction

bare tableless
  mov %rdi, %rax
  ret
end_bare tableless

fde orphan
  .cfi_def_cfa_offset 48
  add $40, %rsp
  .cfi_def_cfa_offset 8
  ret
end orphan

fde jumps_to_saved_context
  .cfi_def_cfa %rdi, 0
  .cfi_register %rsp, %r8
  .cfi_register %rip, %rdx
  mov %r8, %rsp
  jmp *%rdx
end jumps_to_saved_context

fde returns_elsewhere
  push %rdi
  .cfi_adjust_cfa_offset 8
unbalanced:
  ret
end returns_elsewhere

fde trusts_its_callee
  mov %rsp, %r11
  .cfi_def_cfa_register %r11
  call before
trusting:
  ret
end trusts_its_callee

fde after
  grow 8
  grow -8
  ret
end after
