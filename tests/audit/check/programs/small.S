// Two functions that agree, the first with a frame pointer.
#include "macros.inc"

fde framed
  save %rbp
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  sub $512, %rsp
  leave
  .cfi_def_cfa %rsp, 8
  ret
end framed

fde frameless
  grow 512
  mov %rsp, %r10
#ifdef CFA_ON_R10
  .cfi_def_cfa_register %r10
#endif
  push %rax
#ifndef CFA_ON_R10
  .cfi_adjust_cfa_offset 8
#endif
pushed:
  lea 512(%r10), %rsp
  .cfi_def_cfa %rsp, 8
  ret
end frameless

#ifdef ROOM_FOR_SFRAME
.section .room00, "a"  // a name as long as ".sframe", which a test gives it after linking
  .balign 8
  .zero 512
#endif
